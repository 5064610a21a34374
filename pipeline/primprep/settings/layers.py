"""The settings for adding a layer to a finished dataset, and for removing one."""

from typing import Self

from pydantic import Field, model_validator

from primprep.settings.common import MediaSettings, PartSetting
from primschema._shared.settings import DatasetSetting, OptionalPath, Settings, default


class LayerSettings(MediaSettings):
    dataset: DatasetSetting = Field(kw_only=False)
    """The dataset's folder."""
    kind: PartSetting = Field(kw_only=False)
    """What to add: images (or a video's frames), features, negatives, or your own stage as
    module:name."""
    name: str | None = Field(default=None, pattern=r"^[a-z][a-z0-9_-]{0,47}$")
    """The layer's name, in lower case. It replaces a layer of the same name and kind. [default:
    images, or the name of the model or stage]"""
    source: OptionalPath = default(None)
    """The corpus that the dataset was built from, or just the folder of its images or videos."""
    videos: OptionalPath = default(None)
    """The folder of the videos, if it is not in the source."""
    skip_missing: bool = False
    """Record the images, videos or features that are missing, instead of stopping."""
    accept_changed: bool = False
    """Use files that differ from those that the build opened, such as larger copies of them."""
    image_size: int | None = Field(default=None, ge=8, le=10_000)
    """Shrink pictures so that their shorter side has this many pixels. [default: as they are]"""
    regions: PartSetting = "timm"
    """The feature model: timm[:MODEL], clip[:SPEC], detectron2[:ZOO_NAME or CONFIG], or your own
    as module:name."""
    features: OptionalPath = default(None)
    """Features to import: HDF5, .npz, a folder of .npy or .npz, or bottom-up-attention TSV."""
    filler: str = "rules"
    """What finds plausible words for negatives: rules, which learn from the training texts, or a
    masked language model as mlm[:MODEL]."""
    per_kind: int = Field(default=2, ge=1, le=100)
    """The most negatives of one kind that a text gets."""
    evaluation_size: int = Field(default=400, ge=2)
    """The most negatives to evaluate on, for each split, kind and novelty."""
    seed: int = 0
    """The seed of every random choice."""

    @model_validator(mode="after")
    def _all_have_a_use(self) -> Self:
        computes = "regions" in self.model_fields_set or self.region_weights
        if self.image_size and self.kind != "images":
            raise ValueError("`image_size=` is for a layer of images")
        if (computes or self.features) and self.kind != "features":
            raise ValueError("`regions=` and `features=` are for a layer of features")
        given = sorted(self.model_fields_set & {"filler", "per_kind", "evaluation_size", "seed"})
        if given and self.kind != "negatives":
            raise ValueError(f"`{given[0]}=` is for a layer of negatives")
        if computes and self.features:
            raise ValueError("`features=` takes the place of `regions=`")
        if self.regions == "none":
            raise ValueError("a layer of features needs a model, and not `regions='none'`")
        return self


class RemoveLayerSettings(Settings):
    dataset: DatasetSetting = Field(kw_only=False)
    """The dataset's folder."""
    name: str = Field(kw_only=False)
    """The layer's name."""

"""The settings for reading captioned images, and for building choices or a user's task of them."""

from collections.abc import Mapping
from typing import Any, ClassVar, Literal, Self

from pydantic import Field, model_validator

from primprep.settings.common import DatasetSettings, PartSetting, PipelineSettings, Profiles
from primschema._shared.settings import OptionalPath, default


class CaptionSettings(PipelineSettings):
    profiles: ClassVar[Profiles] = {"paper": {"parser": "stanza"}}

    parser: PartSetting = "builtin"
    """The parser that finds the pairs: builtin, stanza[:DIR], spacy[:MODEL] or module:name."""
    year: int | None = None
    """Which COCO to read, if the source has both 2014 and 2017. [default: 2014]"""


class ImageSettings(CaptionSettings, DatasetSettings):
    profiles: ClassVar[Profiles] = {"paper": {"parser": "stanza", "regions": "detectron2"}}

    boxes: Literal["annotations", "none"] = "annotations"
    """Where regions come from. With none, each image gets one feature row, for the whole image."""

    @classmethod
    def implied_by(cls, given: Mapping[str, Any]) -> dict[str, Any]:
        return super().implied_by(given) | ({"regions": "none"} if given.get("features") else {})

    @model_validator(mode="after")
    def _one_source_of_features(self) -> Self:
        if self.features and self.regions != "none":
            raise ValueError("`features=` takes the place of `regions=`")
        if self.features and self.boxes == "none":
            raise ValueError("`features=` brings its own rows, so `boxes=` has no use with it")
        return self


class ChoiceSettings(ImageSettings):
    source: OptionalPath = default(None)
    """SugarCrepe's folder, or your own table of captions and their false ones."""
    regions: PartSetting = "none"
    """A feature model, such as clip[:SPEC], whose embeddings are stored beside the images."""

    @property
    def usual_name(self) -> str:
        return "choices"

    @model_validator(mode="before")
    @classmethod
    def _store_the_images(cls, given: dict[str, Any]) -> dict[str, Any]:
        """A model is scored on them, unless its embeddings are imported."""
        layers = given.get("layers", [])
        if given.get("features") or not isinstance(layers, list | tuple):
            return given
        has_images = any(str(layer).partition(":")[0] == "images" for layer in layers)
        return given if has_images else given | {"layers": ["images", *layers]}

    @model_validator(mode="after")
    def _has_a_source(self) -> Self:
        if not self.source:
            raise ValueError("choices are read from `source=`")
        return self


class TaskSettings(ImageSettings):
    task: str = Field(kw_only=False)
    """The name of a task that was registered, or that an installed package offers."""

    @property
    def usual_name(self) -> str:
        return self.task

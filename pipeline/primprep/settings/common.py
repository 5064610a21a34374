"""The settings that several commands share: where work runs, and what every build takes."""

from abc import abstractmethod
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal, Self

from pydantic import Field, model_validator

from primschema._shared.columns_setting import ColumnsSetting
from primschema._shared.settings import OptionalFileOrName, OptionalPath, Settings, default

if TYPE_CHECKING:
    from distributed import Client
else:
    Client = Any  # Importing Dask would make --help slow.

Profiles = Mapping[str, Mapping[str, Any]]
PartSetting = str | Callable[..., Any]
"""The name of one of our back ends, or a user's own part."""


class EngineSettings(Settings):
    scheduler: str | None = None
    """The address of a running Dask scheduler. Its workers must see the same files."""
    client: Client | None = None
    """A Dask client to run on, in place of `scheduler=`. It is left open."""
    cache: OptionalPath = default(None)
    """Where finished work is kept. [default: $PRIMPREP_CACHE, or ~/.cache/primprep]"""

    @model_validator(mode="after")
    def _one_connection(self) -> Self:
        if self.client and self.scheduler:
            raise ValueError("give `client=` or `scheduler=`, but not both")
        return self


class WorkerSettings(EngineSettings):
    workers: int | None = Field(default=None, ge=1)
    """How many local worker processes to start. [default: one for each core, as memory allows]"""
    device: Literal["auto", "cpu", "cuda"] = "auto"
    """Where models run. auto uses the GPUs, if there are any."""
    drop_budget: float = Field(default=0.01, ge=0, le=1)
    """Stop if more than this share of the media, texts or boxes is dropped (and more than five)."""

    @model_validator(mode="after")
    def _one_cluster(self) -> Self:
        if self.workers and (self.scheduler or self.client):
            other = "`scheduler=`" if self.scheduler else "`client=`"
            raise ValueError(f"`workers=` sizes a local cluster, so it cannot go with {other}")
        return self


class PipelineSettings(WorkerSettings):
    profile: Literal["default", "paper"] = "default"
    """paper chooses the back ends that the papers used. Any other setting overrides it."""
    columns: ColumnsSetting = default([])
    """The titles of a table's columns, where they are not the usual ones, each as COLUMN=TITLE,
    such as caption=alt_text. In a table with no header, TITLE is a position, counted from 1."""


class MediaSettings(WorkerSettings):
    images: OptionalPath = default(None)
    """The folder of the images, if it is not in the source."""
    skip_missing: bool = False
    """Leave out the images or videos that are missing, instead of stopping."""
    stretched_images: bool = False
    """The images are copies stretched to another shape, so scale their boxes along each axis."""
    region_weights: OptionalFileOrName = default(None)
    """A checkpoint for the `regions=` model."""
    precision: Literal["auto", "fp32", "fp16", "bf16"] = "auto"
    """The precision of the vision models. auto is fp16 on a GPU. On a CPU it is bf16 if the CPU
    has it and the model has been checked in it, and otherwise fp32."""


class DatasetSettings(PipelineSettings, MediaSettings):
    source: OptionalPath = default(None)
    """The corpus: a folder as downloaded, or a table. [default: the generated sample]"""
    out: OptionalPath = default(None)
    """The folder to write the dataset to. [default: a folder in shards/]"""
    reader: PartSetting | None = None
    """Your own reader of `source=`, as module:name. It yields records as JSON Lines has them."""
    filter: PartSetting | None = None
    """Your own function that says whether to keep a record, as module:name."""
    stages: list[PartSetting] = Field(default=[])
    """Your own functions that compute more columns from a record, each as module:name."""
    keep_columns: list[str] = Field(default=[])
    """Extra keys of the source's records to keep as columns of the items."""
    regions: PartSetting = "timm"
    """The feature model: timm[:MODEL], clip[:SPEC], detectron2[:ZOO_NAME or CONFIG], none, or
    your own as module:name."""
    features: OptionalPath = default(None)
    """Features to import: HDF5, .npz, a folder of .npy or .npz, or bottom-up-attention TSV."""
    features_model: str | None = None
    """clip[:SPEC], if the imported rows are that model's image embeddings. They can then be
    scored without the images or videos."""
    layers: list[PartSetting] = Field(default=[])
    """Layers to add at once: images, images:SIZE, features:MODEL, negatives, or your own as
    module:name."""
    shard_size: int = Field(default=1000, ge=1, le=100_000)
    """How many images or videos go in a shard."""
    seed: int = 0
    """The seed of every random choice."""
    dry_run: bool = False
    """Only estimate the split sizes, the disk space and what is cached. No image is opened."""

    @property
    @abstractmethod
    def usual_name(self) -> str:
        """The name of the dataset's folder in shards/, when none is given."""

    @property
    def folder(self) -> Path:
        return self.out or Path("shards") / self.usual_name

    @model_validator(mode="after")
    def _all_have_a_use(self) -> Self:
        if self.reader and not self.source:
            raise ValueError("`reader=` needs `source=`")
        if self.region_weights and self.regions == "none":
            raise ValueError("`region_weights=` has no use with `regions='none'`")
        if self.features_model and not self.features:
            raise ValueError(
                "`features_model=` says what made `features=`; to compute features, use `regions=`"
            )
        return self

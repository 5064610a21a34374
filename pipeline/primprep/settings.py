"""The settings of each command. Every field is a flag and a key of the --config file."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any, ClassVar, Literal, Self

from pydantic import Field, model_validator

from primschema.support.settings import ReportSettings, Settings


class PipelineSettings(ReportSettings):
    profiles: ClassVar[Mapping[str, Mapping[str, Any]]] = {"paper": {"parser": "stanza"}}

    profile: Literal["default", "paper"] = "default"
    """`paper` chooses the papers' back ends; a flag still wins."""
    parser: str = "builtin"
    """builtin, stanza[:DIR] or spacy[:MODEL]."""
    year: int | None = None
    """Which COCO to read, where the source has both 2014 and 2017 [default: 2014]."""
    drop_budget: float = Field(default=0.01, ge=0, le=1)
    """The share of media, texts or boxes that may be bad; five always may."""
    workers: int | None = Field(default=None, ge=1)
    """Local worker processes [default: one for each core, as memory allows]."""
    scheduler: str | None = None
    """The address of a running Dask scheduler, whose workers see the same files."""
    device: Literal["auto", "cpu", "cuda"] = "auto"
    """Where models run."""
    cache: Path | None = None
    """Where finished work is kept [default: $PRIMPREP_CACHE, or ~/.cache/primprep]."""

    @model_validator(mode="after")
    def _one_cluster(self) -> Self:
        if self.workers and self.scheduler:
            raise ValueError("--workers sizes a local cluster, so it cannot go with --scheduler")
        return self


class BuildSettings(PipelineSettings):
    positional: ClassVar[tuple[str, ...]] = ("dataset",)
    profiles: ClassVar[Mapping[str, Mapping[str, Any]]] = {
        "paper": {"parser": "stanza", "regions": "detectron2"}
    }

    dataset: Literal["compcoco", "compflickr", "custom"]
    """What to build. `custom` takes a corpus in any layout."""
    source: Path | None = None
    """The corpus: a folder as downloaded, or JSON Lines [default: the generated sample]."""
    out: Path | None = None
    """The dataset's folder [default: shards/DATASET]."""
    images: Path | None = None
    """The images' folder, if it is not in the source."""
    skip_missing: bool = False
    """Use only the images that are present."""
    holdout: str = "all"
    """The pairs to hold out: all 24, fold 1, 2, 3 or 4, or a file of pairs."""
    synonyms: Path | None = None
    """The published synonym lists, as a folder or one JSON file [default: the project's own]."""
    image_lists: Path | None = None
    """The published splits (dataset_splits_N.json, or their folder), to follow exactly."""
    regions: str = "timm"
    """timm[:MODEL], detectron2[:ZOO_NAME or CONFIG], or none for boxes alone."""
    region_weights: str | None = None
    """A checkpoint for the --regions model."""
    precision: Literal["auto", "fp32", "fp16", "bf16"] = "auto"
    """Of the --regions model; auto is fp16 on a GPU and fp32 on a CPU."""
    shard_size: int = Field(default=1000, ge=1, le=100_000)
    """Images in a shard."""
    seed: int = 0
    """Chooses the images that are set aside for val."""


class PairsSettings(PipelineSettings):
    positional: ClassVar[tuple[str, ...]] = ("source",)

    source: Path
    """The corpus: a folder as downloaded, or JSON Lines."""
    out: Path = Path("pairs.parquet")
    """The Parquet file to write."""


class VerifySettings(ReportSettings):
    positional: ClassVar[tuple[str, ...]] = ("dataset",)

    dataset: str
    """The dataset's folder."""


class SampleSettings(Settings):
    positional: ClassVar[tuple[str, ...]] = ("folder",)

    folder: Path
    """A new or empty folder."""
    count: int = Field(default=800, ge=8)
    """How many images to draw."""
    seed: int = 0
    """Chooses the world."""

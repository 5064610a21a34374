"""The settings of each command. Every field is a flag and a key of the --config file."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any, ClassVar, Literal, Self

from pydantic import Field, model_validator

from primschema.support.settings import ReportSettings, Settings

Profiles = Mapping[str, Mapping[str, Any]]

_EPISODES = 400


class EngineSettings(ReportSettings):
    scheduler: str | None = None
    """The address of a running Dask scheduler, whose workers see the same files."""
    cache: Path | None = None
    """Where finished work is kept [default: $PRIMPREP_CACHE, or ~/.cache/primprep]."""


class PipelineSettings(EngineSettings):
    workers: int | None = Field(default=None, ge=1)
    """Local worker processes [default: one for each core, as memory allows]."""
    device: Literal["auto", "cpu", "cuda"] = "auto"
    """Where models run."""
    profile: Literal["default", "paper"] = "default"
    """`paper` chooses the papers' back ends; a flag still wins."""
    drop_budget: float = Field(default=0.01, ge=0, le=1)
    """The share of media, texts or boxes that may be bad; five always may."""

    @model_validator(mode="after")
    def _one_cluster(self) -> Self:
        if self.workers and self.scheduler:
            raise ValueError("--workers sizes a local cluster, so it cannot go with --scheduler")
        return self


class DatasetSettings(PipelineSettings):
    source: Path | None = None
    """The corpus: a folder as downloaded, or JSON Lines [default: the generated sample]."""
    out: Path | None = None
    """The dataset's folder [default: a folder in shards/]."""
    images: Path | None = None
    """The images' folder, if it is not in the source."""
    skip_missing: bool = False
    """Use only the media that are present."""
    regions: str = "timm"
    """The feature model: timm[:MODEL], detectron2[:ZOO_NAME or CONFIG], or none."""
    region_weights: str | None = None
    """A checkpoint for the --regions model."""
    precision: Literal["auto", "fp32", "fp16", "bf16"] = "auto"
    """Of the vision models; auto is fp16 on a GPU and fp32 on a CPU."""
    shard_size: int = Field(default=1000, ge=1, le=100_000)
    """Images or videos in a shard."""
    seed: int = 0
    """Of every random choice."""

    @model_validator(mode="after")
    def _weights_have_a_model(self) -> Self:
        if self.region_weights and self.regions == "none":
            raise ValueError("--region-weights has no use with --regions none")
        return self


class CaptionSettings(PipelineSettings):
    parser: str = "builtin"
    """builtin, stanza[:DIR] or spacy[:MODEL]."""
    year: int | None = None
    """Which COCO to read, where the source has both 2014 and 2017 [default: 2014]."""


class BuildSettings(CaptionSettings, DatasetSettings):
    positional: ClassVar[tuple[str, ...]] = ("dataset",)
    profiles: ClassVar[Profiles] = {"paper": {"parser": "stanza", "regions": "detectron2"}}

    dataset: Literal["compcoco", "compflickr", "custom"]
    """What to build. `custom` takes a corpus in any layout."""
    holdout: str = "all"
    """The pairs to hold out: all 24, fold 1, 2, 3 or 4, or a file of pairs."""
    synonyms: Path | None = None
    """The published synonym lists, as a folder or one JSON file [default: the project's own]."""
    image_lists: Path | None = None
    """The published splits (dataset_splits_N.json, or their folder), to follow exactly."""
    shots: int | None = Field(default=None, ge=1)
    """Items in each of an episode's three lists [default: 32, or fewer on a small corpus]."""
    episodes: int = Field(default=_EPISODES, ge=1)
    """How many episodes to draw."""


class EpisodesSettings(EngineSettings):
    positional: ClassVar[tuple[str, ...]] = ("dataset",)

    dataset: Path
    """The dataset's folder."""
    shots: int | None = Field(default=None, ge=1)
    """Items in each of an episode's three lists [default: 32, or fewer on a small corpus]."""
    count: int = Field(default=_EPISODES, ge=1)
    """How many episodes to draw."""
    seed: int | None = None
    """Chooses the episodes [default: the build's]."""


class PairsSettings(CaptionSettings):
    positional: ClassVar[tuple[str, ...]] = ("source",)
    profiles: ClassVar[Profiles] = {"paper": {"parser": "stanza"}}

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
    """How many captioned images to draw; the questions and videos scale with it."""
    seed: int = 0
    """Chooses the world."""

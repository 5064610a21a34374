"""The settings for composition datasets: building one, and choosing and sharing its split."""

from pathlib import Path
from typing import Literal

from pydantic import Field

from primprep.settings.common import EngineSettings
from primprep.settings.images import CaptionSettings, ImageSettings
from primschema._shared.settings import (
    DatasetSetting,
    FileOrName,
    OptionalPath,
    PathSetting,
    Settings,
    default,
)

_EPISODES = 400


class BuildSettings(ImageSettings):
    dataset: Literal["compcoco", "compflickr", "custom", "choices"] = Field(kw_only=False)
    """What to build. custom takes a corpus in any layout. choices takes SugarCrepe, or a table of
    captions with false ones, and stores the images. It computes features only with `regions=`."""
    holdout: FileOrName = default("all")
    """The pairs to hold out: all (the paper's 24), fold 1, 2, 3 or 4, or a text, CSV or JSON
    file."""
    synonyms: OptionalPath = default(None)
    """The published synonym lists, as a folder or one JSON file. [default: the project's own]"""
    image_lists: OptionalPath = default(None)
    """A split to follow exactly: a file from export-split, a published dataset_splits_N.json, or
    the folder of those."""
    cautious: bool = False
    """Also remove a train or val image if a held-out pair's words merely stand close in a caption,
    in case the parser missed the pair."""
    removed_images: Literal["drop", "test"] = "drop"
    """What becomes of the train and val images that have a held-out pair. test moves them to the
    test split, which then has far more novel items."""
    val_compositions: bool = False
    """Also hold out up to 12 other pairs, and move their images from train to val, so that
    settings can be chosen on novel pairs."""
    shots: int | None = Field(default=None, ge=1)
    """Items in each of an episode's three lists. [default: 32, or fewer on a small corpus]"""
    episodes: int = Field(default=_EPISODES, ge=1)
    """How many episodes to draw."""

    @property
    def usual_name(self) -> str:
        return self.dataset


class EpisodesSettings(EngineSettings):
    dataset: DatasetSetting = Field(kw_only=False)
    """The dataset's folder."""
    shots: int | None = Field(default=None, ge=1)
    """Items in each of an episode's three lists. [default: 32, or fewer on a small corpus]"""
    count: int = Field(default=_EPISODES, ge=1)
    """How many episodes to draw."""
    seed: int | None = None
    """The seed that chooses the episodes. [default: the build's]"""


class PairsSettings(CaptionSettings):
    source: PathSetting = Field(kw_only=False)
    """The corpus: a folder as downloaded, or a table."""
    out: PathSetting = default(Path("pairs.parquet"))
    """The Parquet file to write."""


class SuggestSettings(CaptionSettings):
    source: PathSetting = Field(kw_only=False)
    """The corpus: a folder as downloaded, or a table."""
    out: OptionalPath = default(None)
    """A .txt, .csv or .json file to write, which a build takes as `holdout=`."""
    synonyms: OptionalPath = default(None)
    """The synonym lists that the build will use. [default: the project's own]"""
    count: int = Field(default=24, ge=1)
    """How many pairs to propose."""
    min_test_images: int = Field(default=5, ge=1)
    """The fewest test images that a pair may have."""
    min_train_images: int = Field(default=50, ge=1)
    """The fewest training images that a word may be left with. It also keeps half of its own."""
    max_removed: float = Field(default=0.2, gt=0, le=1)
    """The largest share of the training images that all the pairs together may remove."""
    seed: int = 0
    """The seed that the build will use. It chooses the test split, if the source has none."""


class ExportSplitSettings(Settings):
    dataset: DatasetSetting = Field(kw_only=False)
    """The dataset's folder or URL."""
    out: PathSetting = default(Path("split.json"))
    """The JSON file to write."""

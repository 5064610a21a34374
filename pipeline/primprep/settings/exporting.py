"""The settings for writing a dataset in another trainer's layout."""

from typing import Literal

from pydantic import Field

from primschema._shared.settings import DatasetSetting, PathSetting, Settings


class ExportSettings(Settings):
    dataset: DatasetSetting = Field(kw_only=False)
    """The dataset's folder or URL. It needs a layer of images."""
    to: Literal["open_clip"] = "open_clip"
    """The trainer that will read the export."""
    out: PathSetting
    """A new or empty folder, or an earlier export to replace."""
    layer: str = "images"
    """The layer that the pictures are taken from."""
    negatives: str | None = None
    """The layer of negatives to carry, if there are several. [default: the dataset's own]"""
    shard_size: int = Field(default=1000, ge=1)
    """The most samples in a tar. open_clip needs a tar for each worker of each GPU."""

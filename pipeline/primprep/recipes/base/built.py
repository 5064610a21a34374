"""What a build returns."""

from pathlib import Path

from primprep.engine.runner import StageReport
from primschema import Dataset
from primschema._shared.console import warn


class BuiltDataset(Dataset):
    """A dataset that has just been built.

    Attributes:
        out: Its folder, as the build was given it.
        stages: How much of each stage was computed, and how much came from the cache.
        source: The corpus that it was built from.
        images: The folder of its images, if the build was given one.
        videos: The folder of its videos, if the build was given one.
    """

    def __init__(
        self,
        out: Path,
        stages: list[StageReport],
        source: Path | None = None,
        images: Path | None = None,
        videos: Path | None = None,
    ) -> None:
        super().__init__(out)
        self.out, self.stages = out, stages
        self.source, self.images, self.videos = source, images, videos
        for warning in self.manifest.warnings:
            warn(warning)

"""What a build returns."""

from functools import cached_property
from pathlib import Path

from primprep.engine.runner import StageReport
from primprep.report.pictures import SourcePictures
from primschema import Dataset, PrimError


class BuiltDataset(Dataset):
    """A dataset that has just been built. Its `show` finds the pictures in the source.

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

    @cached_property
    def _source_pictures(self) -> SourcePictures | None:
        from primprep.audit.media_files import find_media_files  # A build needs none of the audit.

        try:
            files = find_media_files(self, self.source, self.images, self.videos)
        except PrimError:  # A dataset built from imported features may have no pictures.
            files = {}
        return SourcePictures(files, self.task.medium) if self.source or files else None

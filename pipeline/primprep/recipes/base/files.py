"""The images, videos and features of a source. A build opens them, and a dry run lists them."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from pathlib import Path

from primprep.engine.ledger import Ledger
from primprep.engine.runner import Engine
from primprep.recipes.base.estimate import Estimate
from primprep.settings import MediaSettings
from primprep.sources.corpus import MAX_IMAGE_SIDE, Media
from primprep.sources.features import FeatureStore
from primprep.sources.files.media import FileKind, MediaFile, locate
from primprep.stages.feature_import import Import, import_features, match_features
from primprep.stages.feature_origin import check_origin, require_width
from primprep.stages.images import Image, check_images
from primprep.stages.videos import check_videos, locate_videos
from primprep.vision.clip import ClipBackend

FitImports = Callable[[list[Import]], list[Media]]
"""Takes the imported features for a task, and gives the media that they fit."""


@dataclass
class OpenedFiles:
    """Each method gives the media whose files are sound. The files are kept by media id."""

    settings: MediaSettings
    engine: Engine
    ledger: Ledger
    warnings: list[str]
    images: dict[str, Image] = field(default_factory=dict)
    videos: dict[str, MediaFile] = field(default_factory=dict)

    @property
    def opened(self) -> dict[str, MediaFile]:
        return self.videos | {media_id: image.file for media_id, image in self.images.items()}

    def with_images(self, media: list[Media], kind: FileKind) -> list[Media]:
        skip, stretched = self.settings.skip_missing, self.settings.stretched_images
        media, self.images = check_images(media, kind, self.engine, self.ledger, skip, stretched)
        return media

    def with_videos(self, media: list[Media], folder: Path | None) -> list[Media]:
        skip = self.settings.skip_missing
        media, self.videos = check_videos(media, folder, self.engine, self.ledger, skip)
        return media

    def with_features(
        self, media: list[Media], store: FeatureStore, made_by: ClipBackend | None, fit: FitImports
    ) -> list[Media]:
        skip = self.settings.skip_missing
        imports = import_features(media, store, self.engine, self.ledger, skip)
        if made_by:
            self.warnings += check_origin(imports, made_by, self.engine)
        return fit(imports)

    def with_sizes(self, imports: list[Import], kind: FileKind) -> list[Import]:
        """Open only the images whose size neither their annotation nor their features give."""
        unsized = [each.media for each in imports if not each.any_size]
        if not unsized:
            return imports
        skip = self.settings.skip_missing
        sized, _ = check_images(unsized, kind, self.engine, self.ledger, skip)
        found = {record.id: record for record in sized}
        return [
            each._replace(media=found.get(each.media.id, each.media))
            for each in imports
            if each.any_size or each.media.id in found
        ]


@dataclass
class ListedFiles:
    """Each method gives the media whose files are present, and notes what is left unknown."""

    settings: MediaSettings
    estimate: Estimate
    ledger: Ledger

    def with_images(self, media: list[Media], kind: FileKind) -> list[Media]:
        self.estimate.unknown.append(
            "Which images are damaged or of another shape, and would be dropped."
        )
        present = locate(media, kind, self.ledger, self.settings.skip_missing)
        return [_with_any_size(record) for record, _ in present]

    def with_videos(self, media: list[Media], folder: Path | None) -> list[Media]:
        unknown = self.estimate.unknown
        unknown.append("Which videos are damaged or another cut, and would be dropped.")
        present = locate_videos(media, folder, self.ledger, self.settings.skip_missing)
        if untimed := sum(not record.duration for record, _ in present):
            unknown.append(
                f"The length of {untimed:,} videos. Each is taken to end with its last moment."
            )
        return [_with_least_duration(record) for record, _ in present]

    def with_features(
        self, media: list[Media], store: FeatureStore, made_by: ClipBackend | None, fit: FitImports
    ) -> list[Media]:
        matched = match_features(media, store, self.ledger, self.settings.skip_missing)
        sampled = self.estimate.add_import([reference for _, reference in matched])
        if made_by:
            require_width(sampled.features.shape[1], made_by)
        return [_with_any_size(record) if sampled.size else record for record, _ in matched]


Files = OpenedFiles | ListedFiles


def _with_any_size(record: Media) -> Media:
    """Only the file can tell a size that the annotation lacks. This one holds every box."""
    return record if record.size else replace(record, size=(MAX_IMAGE_SIDE, MAX_IMAGE_SIDE))


def _with_least_duration(record: Media) -> Media:
    ends = (moment.end for text in record.texts for moment in text.moments)
    return record if record.duration else replace(record, duration=max([1.0, *ends]))

"""Find each record's file and digest it, so that later stages are keyed by content."""

import os
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import NamedTuple

import xxhash

from primprep.engine.ledger import MISSING, Ledger
from primprep.sources.corpus import Media, drop_media, exclude_media
from primschema.errors import PrimError
from primschema.support.console import progress

MAX_IMAGE_BYTES = 512 << 20
_READING_THREADS = 8
_NAMES_SHOWN = 3


class MediaFile(NamedTuple):
    path: Path
    digest: str

    def read(self) -> bytes:
        """The content that was digested, or an error: a result must match its cache key."""
        data = self.path.read_bytes()
        if xxhash.xxh3_128_hexdigest(data) != self.digest:
            raise PrimError(f"{self.path} changed during the build. Run the command again.")
        return data


def locate(media: list[Media], ledger: Ledger, skip_missing: bool) -> list[tuple[Media, Path]]:
    """The media whose files are present, with their paths."""
    present: list[tuple[Media, Path]] = []
    missing: list[Media] = []
    for image in media:
        path = Path(os.path.normpath(image.folder / (image.file or "").replace("\\", "/")))
        if image.file is None:
            drop_media(ledger, image, "the annotation names no image file")
        elif not path.is_relative_to(image.folder):
            drop_media(ledger, image, "its file is outside the image folder; see --images")
        elif not os.path.isfile(path):  # noqa: PTH113 (Path.is_file raises on over-long names)
            missing.append(image)
        elif path.stat().st_size > MAX_IMAGE_BYTES:
            drop_media(ledger, image, f"its file is over the limit of {MAX_IMAGE_BYTES:,} bytes")
        else:
            present.append((image, path))

    if missing and not (skip_missing and present):
        names = ", ".join(str(image.file) for image in missing[:_NAMES_SHOWN])
        skip = "use only those present with --skip-missing, " if present else ""
        raise PrimError(
            f"{len(missing):,} of {len(media):,} images are missing, such as {names} (looked for "
            f"in {missing[0].folder}). Unpack them there, name their folder with --images, {skip}"
            "or build without images with --regions none."
        )
    for image in missing:
        exclude_media(ledger, image, MISSING)
    return present


def digest_files(paths: list[Path]) -> list[MediaFile]:
    """Every build reads every file: a size and a time do not show that one is unchanged."""
    files = []
    with ThreadPoolExecutor(_READING_THREADS) as pool, progress("digests", len(paths)) as advance:
        for file in pool.map(_digest, paths):
            files.append(file)
            advance(1)
    return files


def _digest(path: Path) -> MediaFile:
    return MediaFile(path, xxhash.xxh3_128_hexdigest(path.read_bytes()))

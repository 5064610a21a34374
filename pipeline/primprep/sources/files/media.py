"""Find each record's file and digest it, so that later stages are keyed by content."""

import hashlib
import os
from pathlib import Path
from typing import NamedTuple
from unicodedata import normalize

import xxhash

from primprep.engine.ledger import MISSING, Ledger
from primprep.sources.corpus import Media, drop_media, exclude_media
from primprep.sources.files.digests import digest_each
from primschema.errors import PrimError

_NAMES_SHOWN = 3


class FileKind(NamedTuple):
    name: str
    """Also the name of the setting for their folder."""
    max_bytes: int
    alternative: str
    """How to build without these files. It ends the message that says they are missing."""


CAPTIONED_IMAGES = FileKind("images", 512 << 20, "build without images with `regions='none'`")
QUESTIONED_IMAGES = CAPTIONED_IMAGES._replace(
    alternative="do without them: `scorer='labels'` or random, with `features=` or `regions='none'`"
)
VIDEOS = FileKind("videos", 64 << 30, "give `features=` alone")


class MediaFile(NamedTuple):
    """A file and its digest. The digest is in cache keys, so reading a changed file is an error."""

    path: Path
    digest: str

    def read(self) -> bytes:
        data = self.path.read_bytes()
        self._expect(xxhash.xxh3_128_hexdigest(data))
        return data

    def check(self) -> None:
        self._expect(_digest(self.path))

    def _expect(self, digest: str) -> None:
        if digest != self.digest:
            raise PrimError(f"{self.path} changed during the build. Run the command again.")


def locate(
    media: list[Media], kind: FileKind, ledger: Ledger, skip_missing: bool
) -> list[tuple[Media, Path]]:
    """The media whose files are present, with their paths."""
    present: list[tuple[Media, Path]] = []
    missing: list[Media] = []
    for record in media:
        path = _path(record)
        if record.file is None:
            drop_media(ledger, record, "the annotation names no file")
        elif not path.is_relative_to(record.folder):
            # This reason is stored in datasets, so it keeps the spelling of the command line.
            drop_media(ledger, record, f"its file is outside the folder; see --{kind.name}")
        elif not os.path.isfile(path):  # noqa: PTH113 (Path.is_file raises on over-long names)
            missing.append(record)
        elif path.stat().st_size > kind.max_bytes:
            drop_media(ledger, record, f"its file is over the limit of {kind.max_bytes:,} bytes")
        else:
            present.append((record, path))

    if missing and not (skip_missing and present):
        names = ", ".join(str(record.file) for record in missing[:_NAMES_SHOWN])
        skip = "use only those present with `skip_missing=True`, " if present else ""
        raise PrimError(
            f"{len(missing):,} of {len(media):,} {kind.name} are missing, such as {names} (looked "
            f"for in {missing[0].folder}). Unpack them there, name their folder with "
            f"`{kind.name}=`, {skip}or {kind.alternative}."
        )
    for record in missing:
        exclude_media(ledger, record, MISSING)
    return present


def _path(media: Media) -> Path:
    """The path of the record's file. `..` is resolved as text, without following links."""
    name = (media.file or "").replace("\\", "/")
    # macOS stores accents as combining characters, so try both Unicode forms of the name.
    names = [name] if name.isascii() else [name, normalize("NFC", name), normalize("NFD", name)]
    first, *_ = paths = [Path(os.path.normpath(media.folder / each)) for each in names]
    inside = (path for path in paths if path.is_relative_to(media.folder))
    return first if len(paths) == 1 else next(filter(os.path.isfile, inside), first)


def digest_files(paths: list[Path]) -> list[MediaFile]:
    """Digest each file's content. Its size and time would not prove that it is unchanged."""
    digests = digest_each(paths, _digest, "digests")
    return [MediaFile(path, digest) for path, digest in zip(paths, digests, strict=True)]


def _digest(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, xxhash.xxh3_128).hexdigest()

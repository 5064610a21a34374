"""Find each record's file and digest it, so that later stages are keyed by content."""

import hashlib
import os
from functools import lru_cache
from pathlib import Path
from typing import NamedTuple
from unicodedata import normalize

import xxhash

from primprep.engine.ledger import MISSING, Ledger
from primprep.sources.corpus import Media, drop_media, exclude_media
from primprep.sources.files.digests import digest_each
from primprep.sources.files.tars import Span, find_in_tar
from primschema._shared.console import warn
from primschema._shared.text import printable
from primschema.errors import PrimError

_NAMES_SHOWN = 3
_OUTSIDE = "its file is outside the folder"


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
    span: Span | None = None
    """Where its bytes are, if it is in a tar. A worker then need not list the tar again."""

    def read(self) -> bytes:
        data = self.span.read() if self.span else self.path.read_bytes()
        self._expect(xxhash.xxh3_128_hexdigest(data))
        return data

    def check(self) -> None:
        self._expect(_digest(self.path, self.span))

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
        path = path_of(record)
        if record.file is None:
            drop_media(ledger, record, "the annotation names no file")
        elif not path.is_relative_to(record.folder):
            # This reason is stored in datasets, so it keeps the spelling of the command line.
            drop_media(ledger, record, f"{_OUTSIDE}; name one that holds it with --{kind.name}")
        elif (size := file_size(path)) is None:
            missing.append(record)
        elif size > kind.max_bytes:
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


def warn_of_outside_files(media: list[Media], setting: str) -> None:
    """Give the remedy in every build, and not only in the first one that has to open the files."""
    # Most names cannot leave their folder, and a path is slow to make.
    suspects = (
        each for each in media if each.file and (each.file[0] in "/\\" or ".." in each.file)
    )
    paths = [(record, path_of(record)) for record in suspects]
    outside = [(record, path) for record, path in paths if not path.is_relative_to(record.folder)]
    if outside:
        first, _ = outside[0]
        common = os.path.commonpath([path.absolute().parent for _, path in outside])
        relative = "" if str(first.file)[0] in "/\\" else ", and name the files from there"
        warn(
            printable(
                f"{len(outside):,} of {len(media):,} {setting} are outside {first.folder}, such as "
                f"{first.file:.100}. No file outside it is opened, so features and layers would "
                f"drop them. If you trust the source, give `{setting}='{common}'`{relative}.",
                1000,
            )
        )


def path_of(media: Media) -> Path:
    """The path of the record's file. `..` is resolved as text, without following links."""
    name = (media.file or "").replace("\\", "/")
    # macOS stores accents as combining characters, so try both Unicode forms of the name.
    names = [name] if name.isascii() else [name, normalize("NFC", name), normalize("NFD", name)]
    first, *_ = paths = [_from_folder(media.folder, each) for each in names]
    inside = (path for path in paths if path.is_relative_to(media.folder))
    return first if len(paths) == 1 else next(filter(os.path.isfile, inside), first)


def _from_folder(folder: Path, name: str) -> Path:
    path = Path(os.path.normpath(folder / name))
    if name.startswith("/") and not path.is_relative_to(folder):
        # The folder's links have been resolved, but an absolute name may reach it through one.
        for parent in path.parents:
            if _is_same_folder(parent, folder):
                return folder / path.relative_to(parent)
    return path


@lru_cache(maxsize=4096)
def _is_same_folder(one: Path, other: Path) -> bool:
    return os.path.isdir(one) and one.resolve() == other.resolve()  # noqa: PTH112 (long names)


def file_size(path: Path) -> int | None:
    """The size of a file, which may be in a tar, as in 00000.tar/1.jpg. None if there is none."""
    if os.path.isfile(path):  # noqa: PTH113 (Path.is_file raises on over-long names)
        return path.stat().st_size
    return span.size if (span := find_in_tar(path)) else None


def read_media(path: Path) -> bytes:
    return span.read() if (span := find_in_tar(path)) else path.read_bytes()


def digest_files(paths: list[Path]) -> list[MediaFile]:
    """Digest each file's content. Its size and time would not prove that it is unchanged."""
    spans = {path: span for path in paths if (span := find_in_tar(path))}
    digests = digest_each(paths, lambda path: _digest(path, spans.get(path)), "digests")
    return [
        MediaFile(path, digest, spans.get(path))
        for path, digest in zip(paths, digests, strict=True)
    ]


def _digest(path: Path, span: Span | None) -> str:
    if span:
        return xxhash.xxh3_128_hexdigest(span.read())
    with path.open("rb") as file:
        return hashlib.file_digest(file, xxhash.xxh3_128).hexdigest()

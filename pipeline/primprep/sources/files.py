"""Annotation files as people have them: unpacked, gzipped, or still inside the download's .zip."""

import codecs
import gzip
import json
import zipfile
import zlib
from collections.abc import Callable
from contextlib import ExitStack
from functools import cached_property
from pathlib import Path
from typing import IO, Any, Self

from primschema.errors import PrimError

MAX_FILE_BYTES = 4 << 30
_CHUNK_BYTES = 1 << 20
_UNREADABLE = (zipfile.BadZipFile, gzip.BadGzipFile, zlib.error, EOFError, NotImplementedError)


class AnnotationFiles:
    """The files of a corpus, by name. An unpacked file wins over one in an archive."""

    def __init__(self, root: Path) -> None:
        self.root = root
        self._folders = [folder for folder in (root / "annotations", root) if folder.is_dir()]
        self._open_archives = ExitStack()
        # Flickr has 63,000 files: one listing is much quicker than asking after each.
        self._listings: dict[str, dict[str, Path]] = {}

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self._open_archives.close()

    def has(self, name: str) -> bool:
        return self._on_disk(name) is not None or name in self._archived

    def has_folder(self, name: str) -> bool:
        return any((folder / name).is_dir() for folder in self._folders) or any(
            member.startswith(f"{name}/") for member in self._archived
        )

    def read(self, name: str) -> bytes:
        if path := self._on_disk(name):
            return read_file(path)
        if name not in self._archived:
            raise PrimError(f"{self.root} has no {name}. Download the corpus's annotations again.")
        archive, member = self._archived[name]
        return _read_limited(lambda: archive.open(member), f"{name} in {archive.filename}")

    def text(self, name: str) -> str:
        return decode(self.read(name), f"{name} in {self.root}")

    def _on_disk(self, name: str) -> Path | None:
        subfolder, _, file = name.rpartition("/")
        if subfolder not in self._listings:
            folders = (folder / subfolder for folder in reversed(self._folders))
            paths = (path for folder in folders if folder.is_dir() for path in folder.iterdir())
            self._listings[subfolder] = {path.name: path for path in paths}
        listing = self._listings[subfolder]
        return listing.get(file) or listing.get(f"{file}.gz")

    @cached_property
    def _archived(self) -> dict[str, tuple[zipfile.ZipFile, zipfile.ZipInfo]]:
        members = {}
        paths = (path for folder in self._folders for path in folder.glob("*annotations*.zip"))
        for path in sorted(path for path in paths if not path.name.startswith(".")):
            try:
                archive = self._open_archives.enter_context(zipfile.ZipFile(path))
            except _UNREADABLE as error:
                raise PrimError(f"{path} is damaged ({error}). Download it again.") from None
            for member in archive.infolist():
                members[member.filename.removeprefix("annotations/")] = (archive, member)
        return members


def read_file(path: Path) -> bytes:
    if path.suffix == ".gz":
        return _read_limited(lambda: gzip.open(path), str(path))
    return _read_limited(lambda: path.open("rb"), str(path))


def read_text(path: Path) -> str:
    return decode(read_file(path), str(path))


def decode(data: bytes, origin: str) -> str:
    """UTF-8, or UTF-16 with its byte-order mark. Guessing at the rest would garble words."""
    encoding = "utf-16" if data.startswith((codecs.BOM_LE, codecs.BOM_BE)) else "utf-8-sig"
    try:
        text = data.decode(encoding)
    except UnicodeDecodeError as error:
        line = data.count(b"\n", 0, error.start) + 1
        raise PrimError(f"{origin}, line {line}: not valid UTF-8. Save it as UTF-8.") from None
    if "\0" in text[:4]:
        raise PrimError(f"{origin} is binary, or UTF-16 with no byte-order mark. Save it as UTF-8.")
    return text


def lines(text: str) -> list[str]:
    """Unlike str.splitlines, this does not break a caption at U+2028 or U+0085."""
    return text.replace("\r\n", "\n").replace("\r", "\n").split("\n")


def parse_json(text: str, origin: str, **options: Any) -> Any:
    try:
        return json.loads(text, **options)
    except (ValueError, RecursionError) as error:
        raise PrimError(
            f"{origin} is not valid JSON ({error}). Mend it, or fetch it again."
        ) from None


def _read_limited(open_file: Callable[[], IO[bytes] | gzip.GzipFile], origin: str) -> bytes:
    chunks, size = [], 0
    try:
        with open_file() as file:
            while chunk := file.read(_CHUNK_BYTES):
                chunks.append(chunk)
                size += len(chunk)
                if size > MAX_FILE_BYTES:
                    raise PrimError(
                        f"{origin} unpacks to over {MAX_FILE_BYTES:,} bytes, the limit for one "
                        "annotation file."
                    )
    except _UNREADABLE as error:
        raise PrimError(f"{origin} is damaged ({error}). Download it again.") from None
    return b"".join(chunks)

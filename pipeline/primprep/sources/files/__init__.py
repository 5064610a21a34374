"""Find and read a corpus's files, whether they are unpacked, gzipped or still in their .zip."""

import os
from collections.abc import Iterable, Iterator, Sequence
from contextlib import ExitStack
from functools import cached_property
from pathlib import Path
from typing import Any, Self
from zipfile import ZipFile

from primprep.sources.files.json_stream import JsonStream
from primprep.sources.files.unpacking import (
    file_chunks,
    member_chunks,
    member_names,
    open_zip,
    read_file,
    read_member,
)
from primschema._shared.decoding import decode, lines, parse_json, unique_keys
from primschema.errors import PrimError

__all__ = [
    "AnnotationFiles",
    "files_below",
    "first_folder",
    "lines",
    "parse_json",
    "read_text",
    "unique_keys",
]


class AnnotationFiles:
    """The files of a corpus, by name. An unpacked file wins over one in an archive."""

    def __init__(
        self, root: Path, subfolders: Sequence[str] = (), archives: Sequence[str] = ()
    ) -> None:
        """`subfolders` and `archives` (glob patterns) are where else this corpus keeps files."""
        self.root = root
        self._subfolders = ("annotations", *subfolders)
        self._archives = ("*annotations*.zip", *archives)
        folders = (*(root / name for name in self._subfolders), root)
        self._folders = [folder for folder in folders if folder.is_dir()]
        self._open_archives = ExitStack()
        self._opened: dict[Path, ZipFile] = {}
        # Flickr has 63,000 files: one listing is much quicker than a check for each.
        self._listings: dict[str, dict[str, Path]] = {}

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self._open_archives.close()
        self._opened.clear()

    def __getstate__(self) -> dict[str, Any]:
        """A worker is sent the archives' listing, which is slow to make, and opens them itself."""
        closed = {"_open_archives": ExitStack(), "_opened": {}}
        return vars(self) | {"_archived": self._archived} | closed

    def has(self, name: str) -> bool:
        return self._on_disk(name) is not None or name in self._archived

    def has_folder(self, name: str) -> bool:
        return any((folder / name).is_dir() for folder in self._folders) or any(
            member.startswith(f"{name}/") for member in self._archived
        )

    def names(self, subfolder: str = "") -> list[str]:
        prefix = f"{subfolder}/" if subfolder else ""
        files = {name.removesuffix(".gz") for name in self._listing(subfolder)}
        files |= {name.removeprefix(prefix) for name in self._archived if name.startswith(prefix)}
        return sorted(prefix + file for file in files if "/" not in file and file[:1] not in ".")

    def read(self, name: str) -> bytes:
        path = self._on_disk(name)
        return read_file(path) if path else read_member(*self._member(name))

    def text(self, name: str) -> str:
        return decode(self.read(name), self.origin(name))

    def origin(self, name: str) -> str:
        return f"{name} in {self.root}"

    def document(self, name: str, without: Sequence[str] = ()) -> dict[str, Any]:
        """Read a JSON object. Keys in `without` are dropped during parsing, to save memory."""

        def slim(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
            record = unique_keys(pairs)
            for key in without:
                record.pop(key, None)
            return record

        document = parse_json(self.text(name), self.origin(name), object_pairs_hook=slim)
        if not isinstance(document, dict):
            raise self._not_an_object(name)
        return document

    def rows(self, name: str, document: dict[str, Any], key: str) -> list[dict[str, Any]]:
        """The objects that the document of `name` lists under `key`."""
        rows = document.get(key)
        if not isinstance(rows, list) or not all(isinstance(row, dict) for row in rows):
            raise self._lists_no_objects(name, key)
        return rows

    def stream_items(self, name: str) -> Iterator[tuple[str, Any]]:
        """The keys and values of a JSON object, with only one in memory at a time."""
        stream = self._stream(name)
        if stream.peek() != "{":
            raise self._not_an_object(name)
        for key in stream.members():
            yield key, stream.value()
        stream.require_end()

    def stream_rows(
        self, name: str, key: str, rest: dict[str, Any] | None = None
    ) -> Iterator[dict[str, Any]]:
        """Like `rows`, with only one in memory at a time. The file may also be the bare list.

        The document's other keys are added to `rest`.
        """
        stream, found = self._stream(name), False
        for each in stream.members() if stream.peek() == "{" else [key]:
            if each == key and stream.peek() == "[":
                found = True
                for row in stream.elements():
                    if not isinstance(row, dict):
                        raise self._lists_no_objects(name, key)
                    yield row
            else:
                ({} if rest is None else rest)[each] = stream.value()
        stream.require_end()
        if not found:
            raise self._lists_no_objects(name, key)

    def _stream(self, name: str) -> JsonStream:
        path = self._on_disk(name)
        chunks = file_chunks(path) if path else member_chunks(*self._member(name))
        return JsonStream(chunks, self.origin(name))

    def _member(self, name: str) -> tuple[ZipFile, str]:
        if name not in self._archived:
            raise PrimError(f"{self.root} has no {name}. Download the corpus's annotations again.")
        path, member = self._archived[name]
        if path not in self._opened:
            self._opened[path] = self._open_archives.enter_context(open_zip(path))
        return self._opened[path], member

    def _not_an_object(self, name: str) -> PrimError:
        return PrimError(f"{self.origin(name)} is not a JSON object. Fetch it again.")

    def _lists_no_objects(self, name: str, key: str) -> PrimError:
        return PrimError(
            f'{self.origin(name)} is not in the corpus\'s format: "{key}" must list objects. '
            "Fix it, or fetch it again."
        )

    def _on_disk(self, name: str) -> Path | None:
        subfolder, _, file = name.rpartition("/")
        listing = self._listing(subfolder)
        return listing.get(file) or listing.get(f"{file}.gz")

    def _listing(self, subfolder: str) -> dict[str, Path]:
        if subfolder not in self._listings:
            folders = (folder / subfolder for folder in reversed(self._folders))
            paths = (path for folder in folders if folder.is_dir() for path in folder.iterdir())
            self._listings[subfolder] = {path.stem + path.suffix.lower(): path for path in paths}
        return self._listings[subfolder]

    @cached_property
    def _archived(self) -> dict[str, tuple[Path, str]]:
        """The archive that holds each file, and its name there."""
        members = {}
        paths = {
            p for folder in self._folders for glob in self._archives for p in folder.glob(glob)
        }
        for path in sorted(path for path in paths if not path.name.startswith(".")):
            for member in member_names(path):
                top, _, rest = member.partition("/")
                members[rest if top in self._subfolders else member] = (path, member)
        return members


def files_below(root: Path) -> list[Path]:
    files, visited = [], set()
    # On clusters, train2014/ is often a link to another disk.
    for parent, folders, names in os.walk(root, followlinks=True):
        if (real := os.path.realpath(parent)) in visited:
            folders.clear()
            continue
        visited.add(real)
        folders[:] = sorted(name for name in folders if not name.startswith("."))
        files += [Path(parent, name) for name in sorted(names) if not name.startswith(".")]
    return files


def first_folder(candidates: Iterable[Path], otherwise: Path) -> Path:
    return next((folder for folder in candidates if folder.is_dir()), otherwise)


def read_text(path: Path) -> str:
    return decode(read_file(path), str(path))

"""What the JSON Lines readers share: files, keys, splits, and media that span several lines."""

import json
import posixpath
import re
from abc import ABC, abstractmethod
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any, ClassVar, NamedTuple

from primprep.sources.collector import Collector
from primprep.sources.corpus import Media, ReadOptions, as_names, as_size
from primprep.sources.files import lines, read_text, unique_keys
from primprep.sources.labelled import LabelledCollector
from primschema._shared.console import warn
from primschema.errors import PrimError
from primschema.hashing import digest

LAYOUT = "JSON Lines (a .jsonl file, or a folder of them)"
CREDIT = "The builder's own corpus."

_SUFFIXES = (".jsonl", ".jsonl.gz", ".ndjson")
_SPLITS = {
    "train": "train",
    "training": "train",
    "restval": "train",
    "val": "val",
    "valid": "val",
    "validation": "val",
    "dev": "val",
    "test": "test",
    "testing": "test",
}
_NAMED_TEST = re.compile(r"closure|(test|novel)_[a-z0-9_]{1,40}")


class Line(NamedTuple):
    record: dict[str, Any]
    """The line's values under the reader's own key names, without nulls."""
    split: str
    folder: Path
    where: str
    extra: dict[str, Any] | None


class Records(NamedTuple):
    """Lines that come from a user's reader, and not from a file."""

    name: str
    folder: Path
    lines: Iterable[str]

    def __str__(self) -> str:
        return self.name


def recognises(source: Path) -> bool:
    return bool(_files(source))


class LineReader(ABC):
    KEYS: ClassVar[Mapping[str, tuple[str, ...]]]
    """The accepted spellings of each key. If a line has several, the first one listed is read."""
    SPLIT_NAMES: ClassVar[str] = "train, val or test"

    def __init__(self, collector: Collector) -> None:
        self._collector = collector
        self._spellings = {"split", *(name for names in self.KEYS.values() for name in names)}
        self._options = ReadOptions()
        self._unused_keys: set[str] = set()
        self._splits: set[str] = set()
        self._with_split = self._without_split = ""
        self._id_of_file: dict[str, str] = {}
        self._box_digests: dict[str, str] = {}

    @abstractmethod
    def add(self, line: Line) -> None:
        """Collect a line, or raise a ValueError that says what is wrong with it."""

    @abstractmethod
    def reject(self, where: str, reason: str) -> None: ...

    def split_named(self, name: str) -> str | None:
        return _SPLITS.get(name)

    def read_lines(self, source: Path | Records, options: ReadOptions) -> None:
        self._options = options
        paths = _files(source) if isinstance(source, Path) else []
        if isinstance(source, Records):
            for number, text in enumerate(source.lines, start=1):
                where = f"{source.name} record {number}"
                self._add_line(text, None, options.images or source.folder, where)
        for path in paths:
            usual_split = self._split_of_file(path, one_of_several=len(paths) > 1)
            for number, text in enumerate(_lines(path), start=1):
                # Files joined with `cat` keep their byte-order marks.
                if text := text.lstrip("\ufeff").strip():
                    where = f"{path.name} line {number}"
                    self._add_line(text, usual_split, options.images or path.parent, where)
        if self._with_split and self._without_split:
            raise PrimError(
                f'{self._without_split} has no "split", but {self._with_split} has one. '
                "Give every line a split, or none."
            )
        if len(paths) > 1 and self._without_split:
            warn(f"No file or line of {source} names a split, so they are pooled and divided anew.")
        self._unused_keys -= set(options.keep_keys)
        if self._unused_keys and not options.all_keys:
            warn(f"{source} has keys that are not read: {', '.join(sorted(self._unused_keys))}")

    def roles(self) -> dict[str, str]:
        usual = [split for split in ("train", "val", "test") if split in self._splits]
        roles = {split: split for split in (*usual, *sorted(self._splits))}
        if "val" in roles and roles.keys() <= {"train", "val"}:
            roles["val"] = "test"
        return roles

    def claim_file(self, file: object, media_id: str) -> None:
        """Refuse a file that has two ids, as it could end up in both training and test splits."""
        if file is None:
            return
        if not isinstance(file, str):
            raise ValueError(f"its file is {file!r:.40}, not a name")
        first = self._id_of_file.setdefault(posixpath.normpath(file.replace("\\", "/")), media_id)
        if file and first != media_id:
            raise ValueError(f"{file} has the id {first} on an earlier line; a file has one id")

    def describe_image(self, media: Media, record: dict[str, Any]) -> None:
        """Any of an image's lines may give its file, size and boxes, but they must agree."""
        file, boxes = record.get("image") or None, record.get("boxes", [])
        size = as_size(record.get("width"), record.get("height"))
        if not isinstance(boxes, list):
            raise ValueError('"boxes" is not a list')
        given = file, size, digest(boxes) if boxes else None
        known = media.file, media.size, self._box_digests.get(media.id)
        if any(new and old and new != old for new, old in zip(given, known, strict=True)):
            raise ValueError(f"image {media.id} has another file, size or boxes on an earlier line")
        media.file, media.size = media.file or file, media.size or size
        if boxes and media.id not in self._box_digests:
            self._box_digests[media.id] = digest(boxes)
            for number, box in enumerate(boxes, start=1):
                self._collector.add_box(media, media.id, number, *_corners_and_names(box))

    def _add_line(self, text: str, usual_split: str | None, folder: Path, where: str) -> None:
        try:
            given = _parse(text)
            self._unused_keys |= given.keys() - self._spellings
            record = {
                key: given[name]
                for key, names in self.KEYS.items()
                for name in reversed(names)
                if name in given
            }
            split = self._split(given.get("split", usual_split), where)
            extra = self._options.extra(given, used=self._spellings)
            self.add(Line(record, split, folder, where, extra))
        except (ValueError, RecursionError) as error:
            self.reject(where, str(error))
        else:
            self._splits.add(split)

    def _split(self, name: object, where: str) -> str:
        if name is None:
            self._without_split = self._without_split or where
            return "train"
        if split := self.split_named(str(name).strip().lower()):
            self._with_split = self._with_split or where
            return split
        raise ValueError(f'"split" is {name!r:.40}, not {self.SPLIT_NAMES}')

    def _split_of_file(self, path: Path, one_of_several: bool) -> str | None:
        stem = path.name.lower().partition(".")[0]
        if split := self.split_named(stem):
            return split
        # Look inside the name too, or my_train.jsonl and my_test.jsonl would both be trained on.
        named = {
            _SPLITS[word] for word in re.findall("[a-z]+", path.name.lower()) if word in _SPLITS
        }
        return named.pop() if one_of_several and len(named) == 1 else None


class LabelledLineReader(LineReader):
    """Reads files that have a question or a query on each line."""

    SPLIT_NAMES = "train, val, test, closure, test_NAME or novel_NAME"

    def __init__(self, collector: LabelledCollector) -> None:
        super().__init__(collector)
        self.collector = collector

    def reject(self, where: str, reason: str) -> None:
        self.collector.bad_text(where, reason)

    def split_named(self, name: str) -> str | None:
        return name if _NAMED_TEST.fullmatch(name) else super().split_named(name)

    def media(self, line: Line, file_key: str) -> Media:
        """The line's image or video, whose id is its file's name unless the line gives one."""
        file = line.record.get(file_key)
        media = self.collector.media(line.record.get("media_id", file), line.split, line.folder)
        if media is None:
            raise ValueError(
                f'it needs "{file_key}_id" or "{file_key}": a string or a whole number'
            )
        self.claim_file(file, media.id)
        return media


def _files(source: Path) -> list[Path]:
    paths = sorted(source.iterdir()) if source.is_dir() else [source]
    return [p for p in paths if p.name.lower().endswith(_SUFFIXES) and not p.name.startswith(".")]


def _lines(path: Path) -> list[str]:
    """The file's lines. An empty file or a JSON array is an error, or a split would be lost."""
    text = read_text(path)
    if not text or text.isspace():
        raise PrimError(f"{path} is empty. Write it again, or remove it.")
    if re.match(r"\s*\[", text):
        raise PrimError(f"{path} is a JSON array. Write one object on each line: jq -c '.[]'")
    return lines(text)


def _parse(text: str) -> dict[str, Any]:
    try:
        record = json.loads(text, object_pairs_hook=unique_keys)
    except json.JSONDecodeError as error:
        raise ValueError(f"not valid JSON at column {error.colno}: {error.msg}") from None
    if not isinstance(record, dict):
        raise ValueError("not a JSON object")
    return {key: value for key, value in record.items() if value is not None}


def _corners_and_names(box: object) -> tuple[object, tuple[str, ...]]:
    if not isinstance(box, dict) or "box" not in box:
        return box, ()
    names = box.get("names", box.get("name"))
    return box["box"], as_names(*names) if isinstance(names, list) else as_names(names)

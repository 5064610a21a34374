"""A user's own corpus: JSON Lines, with an image or a caption on each line (docs/sources.md)."""

import json
from pathlib import Path
from typing import Any

from primprep.sources.corpus import Collector, Corpus, Media, ReadOptions, as_id, as_size
from primprep.sources.files import lines, read_text
from primschema.errors import PrimError
from primschema.hashing import digest
from primschema.support.console import warn

LAYOUT = "JSON Lines (a .jsonl file, or a folder of them)"

_SUFFIXES = (".jsonl", ".jsonl.gz", ".ndjson")
_SPLITS = {
    "train": "train",
    "restval": "train",
    "val": "val",
    "valid": "val",
    "validation": "val",
    "dev": "val",
    "test": "test",
}
_KEYS = {"id", "image", "captions", "boxes", "split", "width", "height"}
_ALIASES = {
    "image_id": "id",
    "media_id": "id",
    "file_name": "image",
    "caption": "captions",
    "text": "captions",
}


def recognises(source: Path) -> bool:
    return bool(_files(source))


def read(source: Path, collector: Collector, options: ReadOptions) -> Corpus:
    reader = _Reader(collector)
    for path in _files(source):
        for number, line in enumerate(lines(read_text(path)), start=1):
            if line.strip():
                # Files joined with `cat` keep their byte-order marks.
                reader.add_line(line.lstrip("\ufeff"), path, number, options.images or path.parent)
    if reader.with_split and reader.without_split:
        raise PrimError(
            f'{reader.without_split} has no "split", but {reader.with_split} has one. '
            "Give every line a split, or none."
        )
    if reader.unused_keys:
        warn(f"{source} has keys that are not read: {', '.join(sorted(reader.unused_keys))}")

    media = collector.sorted_media()
    roles = {image.split: image.split for image in media}
    if "val" in roles and "test" not in roles:
        roles["val"] = "test"
    return Corpus("jsonl", "The builder's own corpus.", media, roles)


def _files(source: Path) -> list[Path]:
    paths = sorted(source.iterdir()) if source.is_dir() else [source]
    return [p for p in paths if p.name.lower().endswith(_SUFFIXES) and not p.name.startswith(".")]


class _Reader:
    def __init__(self, collector: Collector) -> None:
        self._collector = collector
        self._first_boxes: dict[str, str] = {}
        self._id_of_file: dict[str, str | None] = {}
        self.unused_keys: set[str] = set()
        self.with_split = self.without_split = ""

    def add_line(self, line: str, path: Path, number: int, folder: Path) -> None:
        where = f"{path.name} line {number}"
        try:
            record = self._parse(line)
            split = self._split(record, path, where)
        except (ValueError, RecursionError) as error:
            self._collector.bad_media(where, str(error))
            return
        if media := self._image(record, split, folder, where):
            given = record["captions"]
            for caption in given if isinstance(given, list) else [given]:
                self._add_caption(media, caption)

    def _parse(self, line: str) -> dict[str, Any]:
        try:
            raw = json.loads(line)
        except json.JSONDecodeError as error:
            raise ValueError(f"not valid JSON at column {error.colno}: {error.msg}") from None
        if not isinstance(raw, dict):
            raise ValueError("not a JSON object")
        given = {key: value for key, value in raw.items() if value is not None}
        # An alias wins, as "id" beside "image_id" is the caption's.
        record = {key: given[key] for key in _KEYS & given.keys()}
        record |= {key: given[alias] for alias, key in _ALIASES.items() if alias in given}
        self.unused_keys |= given.keys() - _KEYS - _ALIASES.keys()
        if "captions" not in record:
            raise ValueError('it has no "captions"')
        if as_id(record.setdefault("id", record.get("image"))) is None:
            raise ValueError('it needs an "id" or an "image", as a string or a whole number')
        if not isinstance(record.setdefault("boxes", []), list):
            raise ValueError('"boxes" is not a list')
        return record

    def _split(self, record: dict[str, Any], path: Path, where: str) -> str:
        name = record.get("split", _SPLITS.get(path.name.partition(".")[0].lower()))
        if name is None:
            self.without_split = self.without_split or where
            return "train"
        if split := _SPLITS.get(str(name).strip().lower()):
            self.with_split = self.with_split or where
            return split
        raise ValueError(f'"split" is {name!r:.40}, not train, val or test')

    def _image(self, record: dict[str, Any], split: str, folder: Path, where: str) -> Media | None:
        """The line's image: a new one, or an earlier one that the line gives more captions."""
        size = record.get("width"), record.get("height")
        boxes = digest(record["boxes"])
        media_id, file = as_id(record["id"]), record.get("image")
        # One file under two ids could be in training and in the test.
        if file and (first := self._id_of_file.setdefault(str(file), media_id)) != media_id:
            reason = f'{file} has the id {first} on an earlier line; "id" is the image\'s id'
            self._collector.bad_media(where, reason)
            return None
        if media := self._collector.get(media_id, split):
            agrees = (
                file in (None, media.file)
                and as_size(*size) in (None, media.size)
                and (not record["boxes"] or boxes == self._first_boxes[media.id])
            )
            if agrees:
                return media
            reason = f"image {media.id} has another file, size or boxes on an earlier line"
            self._collector.bad_media(where, reason)
            return None
        if media := self._collector.add_media(media_id, split, folder, file, size):
            self._first_boxes[media.id] = boxes
            for number, box in enumerate(record["boxes"], start=1):
                self._collector.add_box(media, media.id, number, box)
        return media

    def _add_caption(self, media: Media, caption: object) -> None:
        text_id = None
        if isinstance(caption, dict):
            text_id, caption = caption.get("id"), caption.get("text", caption.get("caption"))
        if text_id is None:
            # From the words and not the position, so that reordering lines changes no item id.
            repeats = sum(text.text == caption for text in media.texts)
            text_id = digest([caption, repeats])[:12]
        self._collector.add_text(media, media.id, text_id, caption)

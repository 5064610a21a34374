"""Check a reader's raw records. The valid ones are kept, and the ledger lists the rest."""

import math
import os
import posixpath
from collections.abc import Iterable
from pathlib import Path
from typing import Any
from unicodedata import normalize

from primprep.engine.ledger import Ledger
from primprep.sources.corpus import (
    MAX_TEXT_CHARACTERS,
    Media,
    ReadOptions,
    Text,
    as_id,
    as_number,
    as_size,
    id_fault,
    is_unicode,
)
from primschema.manifest import RecordKind

_MAX_PATH_CHARACTERS = 4_096


class Collector:
    """Gathers a corpus's media, texts and boxes, and counts each in the ledger."""

    def __init__(self, ledger: Ledger, options: ReadOptions | None = None) -> None:
        self.ledger = ledger
        self.options = options or ReadOptions()
        self._media: dict[str, Media] = {}
        self._dropped: set[str] = set()
        self._id_of_file: dict[str, str] = {}
        self._real_folders: dict[Path, str] = {}

    def get(self, media_id: object, split: str) -> Media | None:
        media = self._media.get(as_id(media_id) or "")
        return media if media and media.split == split else None

    def sorted_media(self) -> list[Media]:
        """The media and their texts, sorted by id. Call it once, after the last record."""
        for media in self._media.values():
            media.texts = sorted(
                self._without_repeated_ids(media), key=lambda t: natural_order(t.id)
            )
        return sorted(self._media.values(), key=lambda media: natural_order(media.id))

    def bad_media(self, record_id: str, reason: str) -> None:
        self.ledger.read("media")
        self.ledger.drop("media", record_id, reason)

    def bad_text(self, record_id: str, reason: str) -> None:
        self.ledger.read("text")
        self.ledger.drop("text", record_id, reason)

    def bad_box(self, record_id: str, reason: str) -> None:
        self.ledger.read("box")
        self.ledger.drop("box", record_id, reason)

    def claim_file(self, folder: Path, file: str, media_id: str) -> None:
        """Refuse a file that has two ids, as it could end up in both training and test splits."""
        if len(file) > _MAX_PATH_CHARACTERS:
            raise ValueError(f"its file's name is over {_MAX_PATH_CHARACTERS:,} characters long")
        first = self._id_of_file.setdefault(self.file_key(folder, file), media_id)
        if first != media_id and not self.options.keep_shared_files:
            raise ValueError(f"{file} has the id {first} in an earlier record; a file has one id")

    def file_key(self, folder: Path, file: str) -> str:
        """The same for every spelling of a file. If its folder is absent, only its name counts."""
        if folder not in self._real_folders:
            self._real_folders[folder] = os.path.realpath(folder) if folder.is_dir() else ""
        name = normalize("NFC", file.replace("\\", "/"))
        return posixpath.normpath(posixpath.join(self._real_folders[folder], name))

    def add_media(
        self,
        raw_id: object,
        split: str,
        folder: Path,
        file: object,
        size: tuple[object, object] = (None, None),
    ) -> Media | None:
        media_id, name = as_id(raw_id), file if isinstance(file, str) and file else None
        if media_id is None:
            self.bad_media(f"{split} image {file}", id_fault(raw_id))
            return None
        if first := self._media.get(media_id):
            self.bad_media(media_id, f"a second image with this id; kept the one in {first.split}")
            return None
        try:
            if name:
                self.claim_file(folder, name, media_id)
        except ValueError as fault:
            self.drop_image(media_id, str(fault))
            return None
        self.ledger.read("media")
        self._media[media_id] = Media(media_id, split, folder, name, as_size(*size))
        return self._media[media_id]

    def drop_image(self, media_id: str, reason: str) -> None:
        """Drop an image before it is added. Its texts and boxes are then no faults of their own."""
        self.bad_media(media_id, reason)
        self._dropped.add(media_id)

    def add_text(
        self,
        media: Media | None,
        media_id: object,
        raw_id: object,
        text: object,
        extra: dict[str, Any] | None = None,
    ) -> None:
        text_id = as_id(raw_id)
        if media is None:
            return self._without_image("text", media_id, raw_id)
        try:
            if text_id is None:
                raise ValueError(id_fault(raw_id))
            media.texts.append(Text(text_id, checked_text(text, "caption"), extra=extra))
        except ValueError as fault:
            self.bad_text(f"{media_id}/{raw_id}", str(fault))
        else:
            self.ledger.read("text")

    def add_box(
        self,
        media: Media | None,
        media_id: object,
        box_id: object,
        values: object,
        names: tuple[str, ...] = (),
        *,
        xywh: bool = False,
    ) -> None:
        numbers = list(map(as_number, values)) if isinstance(values, list) else []
        if media is None:
            self._without_image("box", media_id, box_id)
        elif len(numbers) != 4 or not all(map(math.isfinite, numbers)):
            self.bad_box(f"{media_id}/{box_id}", f"not four finite numbers: {values!r:.80}")
        else:
            self.ledger.read("box")
            x1, y1, x2, y2 = numbers
            corners = (x1, y1, x1 + x2, y1 + y2) if xywh else (x1, y1, x2, y2)
            media.boxes.add(as_id(box_id) or f"{box_id!s:.40}", corners, names)

    def add_numbered_boxes(self, media: Media | None, media_id: object, values: list[Any]) -> None:
        """Add an image's boxes, whose ids count from 1. There are four values for each."""
        if media and set(map(type, values)) <= {float} and math.isfinite(sum(values)):
            self.ledger.read("box", len(values) // 4)
            media.boxes.add_numbered(values)
        else:
            for number, start in enumerate(range(0, len(values), 4), start=1):
                self.add_box(media, media_id, number, values[start : start + 4])

    def _without_image(self, kind: RecordKind, media_id: object, own_id: object) -> None:
        dropped = as_id(media_id) in self._dropped
        reason = "was dropped" if dropped else "is not among the source's images"
        self.ledger.read(kind)
        self.ledger.drop(kind, f"{media_id}/{own_id}", f"its image {reason}", fault=not dropped)

    def _without_repeated_ids(self, media: Media) -> Iterable[Text]:
        texts: dict[str, Text] = {}
        for text in media.texts:
            if texts.setdefault(text.id, text) is not text:
                self.ledger.drop("text", f"{media.id}/{text.id}", "a second text with this id")
        return texts.values()


def checked_text(text: object, noun: str) -> str:
    """The text, unchanged, or a ValueError that says what is wrong with it."""
    if not isinstance(text, str) or not text.strip():
        raise ValueError(f"the {noun} is empty, or is not text")
    if len(text) > MAX_TEXT_CHARACTERS:
        raise ValueError(f"{len(text):,} characters, over the limit of {MAX_TEXT_CHARACTERS:,}")
    if not is_unicode(text):
        raise ValueError(f"the {noun} is not valid Unicode")
    return text


def natural_order(record_id: str) -> tuple[int, str]:
    return len(record_id), record_id

"""Images or videos and their texts in one form, whatever corpus they came from."""

import math
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal, NamedTuple

from primprep.engine.ledger import Ledger

MAX_TEXT_CHARACTERS = 5_000
MAX_IMAGE_SIDE = 1_000_000

Corners = tuple[float, float, float, float]


class Answers(NamedTuple):
    answers: tuple[str, ...]
    """One, or as many as people gave, with repeats."""
    family: str | None = None


class Moment(NamedTuple):
    start: float
    end: float
    """In seconds."""


class Text(NamedTuple):
    """A caption, a question or a query."""

    id: str
    text: str
    label: Answers | Moment | None = None
    split: str | None = None
    """The source's own, where one image or video serves several; otherwise that of its media."""


class Box(NamedTuple):
    id: str
    corners: Corners
    """x1, y1, x2, y2 in pixels from the top left corner; x2 and y2 are exclusive."""
    names: tuple[str, ...] = ()
    """What the annotation calls it: a category, or attributes."""


@dataclass(slots=True)
class Media:
    id: str
    split: str
    """The source's own."""
    folder: Path
    file: str | None
    size: tuple[int, int] | None
    """Width and height, where known."""
    texts: list[Text] = field(default_factory=list)
    boxes: list[Box] = field(default_factory=list)
    duration: float | None = None
    """Of a video, in seconds, where known."""


@dataclass(frozen=True)
class ReadOptions:
    images: Path | None = None
    """Where the images are, if not where the corpus usually has them."""
    year: int | None = None
    """Which edition to read, where a folder has several."""
    boxes: Literal["required", "optional", "skip"] = "optional"


@dataclass(frozen=True)
class Corpus:
    name: str
    credit: str
    media: list[Media]
    """Sorted by id, so that nothing downstream depends on the order of the source's rows."""
    roles: Mapping[str, str]
    """The dataset split that each of the source's splits becomes."""


class Collector:
    """Takes a reader's raw records: counts each, keeps the sound ones and records the rest."""

    def __init__(self, ledger: Ledger) -> None:
        self._ledger = ledger
        self._media: dict[str, Media] = {}

    def get(self, media_id: object, split: str) -> Media | None:
        media = self._media.get(as_id(media_id) or "")
        return media if media and media.split == split else None

    def sorted_media(self) -> list[Media]:
        for media in self._media.values():
            media.texts.sort(key=lambda text: _natural(text.id))
        return sorted(self._media.values(), key=lambda media: _natural(media.id))

    def bad_media(self, record_id: str, reason: str) -> None:
        self._ledger.read("media")
        self._ledger.drop("media", record_id, reason)

    def add_media(
        self, raw_id: object, split: str, folder: Path, file: object, size: tuple[object, object]
    ) -> Media | None:
        media_id = as_id(raw_id)
        if media_id is None:
            self.bad_media(f"{split} image {file}", f"its id is {raw_id!r}")
        elif first := self._media.get(media_id):
            self.bad_media(media_id, f"a second image with this id; kept the one in {first.split}")
        else:
            self._ledger.read("media")
            name = file if isinstance(file, str) and file else None
            self._media[media_id] = Media(media_id, split, folder, name, as_size(*size))
            return self._media[media_id]
        return None

    def add_text(self, media: Media | None, media_id: object, raw_id: object, text: object) -> None:
        self._ledger.read("text")
        text_id = as_id(raw_id)
        if media is None:
            fault = "its image is not among the source's images"
        elif text_id is None:
            fault = f"its id is {raw_id!r}"
        elif any(other.id == text_id for other in media.texts):
            fault = "a second caption with this id"
        elif not isinstance(text, str) or not text.strip():
            fault = "the caption is empty, or is not text"
        elif len(text) > MAX_TEXT_CHARACTERS:
            fault = f"{len(text):,} characters, over the limit of {MAX_TEXT_CHARACTERS:,}"
        elif not _is_unicode(text):
            fault = "the caption is not valid Unicode"
        else:
            media.texts.append(Text(text_id, text))
            return
        self._ledger.drop("text", f"{media_id}/{raw_id}", fault)

    def add_box(
        self,
        media: Media | None,
        media_id: object,
        box_id: object,
        values: object,
        *,
        xywh: bool = False,
    ) -> None:
        self._ledger.read("box")
        numbers = [_as_number(value) for value in values] if isinstance(values, list) else []
        if media is None:
            fault = "its image is not among the source's images"
        elif len(numbers) != 4 or not all(map(math.isfinite, numbers)):
            fault = f"not four finite numbers: {values!r:.80}"
        else:
            x1, y1, x2, y2 = numbers
            corners = (x1, y1, x1 + x2, y1 + y2) if xywh else (x1, y1, x2, y2)
            media.boxes.append(Box(str(box_id), corners))
            return
        self._ledger.drop("box", f"{media_id}/{box_id}", fault)


def exclude_media(ledger: Ledger, media: Media, reason: str) -> None:
    ledger.exclude("media", reason)
    ledger.exclude("text", reason, len(media.texts))
    ledger.exclude("box", reason, len(media.boxes))


def drop_media(ledger: Ledger, media: Media, reason: str) -> None:
    ledger.drop("media", media.id, reason)
    for text in media.texts:
        ledger.drop("text", f"{media.id}/{text.id}", "its image was dropped", fault=False)
    for box in media.boxes:
        ledger.drop("box", f"{media.id}/{box.id}", "its image was dropped", fault=False)


def captions(media: Iterable[Media]) -> list[str]:
    return [text.text for image in media for text in image.texts]


def as_id(value: object) -> str | None:
    """42, 42.0 and "42" are one id: tools that rewrite JSON turn each into the others."""
    if isinstance(value, float) and value.is_integer() and abs(value) < 2**53:
        value = int(value)
    if isinstance(value, bool) or not isinstance(value, int | str):
        return None
    text = str(value).strip()
    return text if text and _is_unicode(text) else None


def as_size(width: object, height: object) -> tuple[int, int] | None:
    sides = _as_number(width), _as_number(height)
    if all(1 <= side <= MAX_IMAGE_SIDE for side in sides):
        return round(sides[0]), round(sides[1])
    return None


def _as_number(value: object) -> float:
    if isinstance(value, bool) or not isinstance(value, int | float | str):
        return math.nan
    try:
        return float(value)
    except (ValueError, OverflowError):
        return math.nan


def _is_unicode(text: str) -> bool:
    return text.isascii() or not any("\ud800" <= character <= "\udfff" for character in text)


def _natural(record_id: str) -> tuple[int, str]:
    return len(record_id), record_id

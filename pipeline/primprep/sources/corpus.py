"""Images or videos and their texts in one form, whatever corpus they came from."""

import math
import sys
from array import array
from collections.abc import Container, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Literal, NamedTuple

from primprep.engine.cluster import Cluster
from primprep.engine.ledger import Ledger

MAX_TEXT_CHARACTERS = 5_000
MAX_ID_CHARACTERS = 1_000
MAX_IMAGE_SIDE = 1_000_000

Corners = tuple[float, float, float, float]


class Answers(NamedTuple):
    answers: tuple[str, ...]
    """One, or as many as people gave, with repeats."""
    family: str | None = None


class FalseTexts(NamedTuple):
    """What a true caption must be preferred to."""

    negatives: tuple[str, ...]
    kind: str | None = None


class Moment(NamedTuple):
    start: float
    end: float
    """In seconds."""


class Text(NamedTuple):
    """A caption, a question or a query."""

    id: str
    text: str
    label: Answers | FalseTexts | Moment | None = None
    split: str | None = None
    """The source's own, where one image or video serves several; otherwise that of its media."""
    extra: dict[str, Any] | None = None
    """The source's other keys for this text, if `ReadOptions` asks for them."""
    other_moments: tuple[Moment, ...] = ()
    """For a query that describes several moments, those after its label."""

    @property
    def moments(self) -> tuple[Moment, ...]:
        """Every moment that a query describes. Other texts have none."""
        return (self.label, *self.other_moments) if isinstance(self.label, Moment) else ()


class Box(NamedTuple):
    id: str
    corners: Corners
    """x1, y1, x2, y2 in pixels from the top left corner; x2 and y2 are exclusive."""
    names: tuple[str, ...] = ()
    """What the annotation calls it: a category, or attributes."""


class Boxes:
    """An image's boxes, in a sixth of the memory of a list of them. A corpus has millions."""

    __slots__ = ("corners", "ids", "names")

    def __init__(self, boxes: Iterable[Box] = ()) -> None:
        self.ids: list[str] = []
        self.corners = array("d")
        """Four values for each box."""
        self.names: list[tuple[str, ...]] = []
        for box in boxes:
            self.add(*box)

    def add(self, box_id: str, corners: Corners, names: tuple[str, ...] = ()) -> None:
        # Most corpora number each image's boxes afresh.
        self.ids.append(sys.intern(box_id) if len(box_id) <= 3 else box_id)
        self.corners.extend(corners)
        self.names.append(names)

    def add_numbered(self, values: Sequence[float]) -> None:
        """Add boxes with no names, whose ids count from 1. There are four values for each."""
        count = len(values) // 4
        self.ids += map(sys.intern, map(str, range(1, count + 1)))
        self.corners.extend(values)
        self.names += [()] * count

    def __len__(self) -> int:
        return len(self.ids)

    def __iter__(self) -> Iterator[Box]:
        values = iter(self.corners)
        return map(Box, self.ids, zip(values, values, values, values, strict=True), self.names)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Boxes | list) and list(self) == list(other)

    def __repr__(self) -> str:
        return f"Boxes({list(self)})"


@dataclass(slots=True)
class Media:
    id: str
    split: str
    """The source's own; the first of them, where its texts are in several."""
    folder: Path
    file: str | None
    size: tuple[int, int] | None
    """Width and height, where known."""
    texts: list[Text] = field(default_factory=list)
    boxes: Boxes = field(default_factory=Boxes)
    duration: float | None = None
    """Of a video, in seconds, where known."""


@dataclass(frozen=True)
class ReadOptions:
    images: Path | None = None
    """Where the images or videos are, if not where the corpus usually has them."""
    year: int | None = None
    """Which edition to read, where a folder has several."""
    boxes: Literal["required", "optional", "skip"] = "optional"
    closure: Path | None = None
    """Where CLOSURE's questions are, if not with CLEVR's."""
    columns: Sequence[str] = ()
    """The titles of a table's columns, each as COLUMN=TITLE."""
    keep_shared_files: bool = False
    """Keep a file under each of its ids, so that an audit can find it in an older dataset."""
    keep_keys: Sequence[str] = ()
    """The extra keys to keep for each text."""
    all_keys: bool = False
    """Keep every extra key. Bulky ones, such as CLEVR's programs, must still be in `keep_keys`."""
    cluster: Cluster | None = None
    """Workers that may share the reading of many small files."""

    def extra(self, row: Mapping[str, Any], used: Container[str]) -> dict[str, Any] | None:
        """The wanted keys of a source's row, apart from those that the reader has `used`."""
        if not (self.all_keys or self.keep_keys):
            return None
        wanted = row if self.all_keys else self.keep_keys
        return {key: row[key] for key in wanted if key in row and key not in used}

    def unwanted(self, bulky_keys: Iterable[str]) -> list[str]:
        return [key for key in bulky_keys if key not in self.keep_keys]


@dataclass(frozen=True)
class Corpus:
    name: str
    credit: str
    media: list[Media]
    """Sorted by id, so that nothing downstream depends on the order of the source's rows."""
    roles: Mapping[str, str]
    """The dataset split that each of the source's splits becomes."""
    shares_images: bool = False
    """Its makers split the questions and not the images, so training keeps every question."""


def media_record(media: Media) -> dict[str, Any]:
    """What is known of an image or a video, as users' own functions are given it."""
    width, height = media.size or (None, None)
    return {
        "media_id": media.id,
        "width": width,
        "height": height,
        "duration": media.duration,
        "boxes": [{"box": box.corners, "names": box.names} for box in media.boxes],
    }


def as_record(media: Media, text: Text) -> dict[str, Any]:
    """A text with its label, its extra keys and its `media_record`."""
    record = {
        "text_id": text.id,
        "text": text.text,
        "split": text.split or media.split,
        **(text.label._asdict() if text.label else {}),
        **({"true_moments": list(map(list, text.moments))} if text.moments else {}),
        **media_record(media),
    }
    extra = text.extra or {}
    return record | {key: value for key, value in extra.items() if record.get(key) is None}


def exclude_media(ledger: Ledger, media: Media, reason: str) -> None:
    ledger.exclude("media", reason)
    ledger.exclude("text", reason, len(media.texts))
    ledger.exclude("box", reason, len(media.boxes))


def drop_media(ledger: Ledger, media: Media, reason: str) -> None:
    ledger.drop("media", media.id, reason)
    for text in media.texts:
        medium = "video" if isinstance(text.label, Moment) else "image"
        ledger.drop("text", f"{media.id}/{text.id}", f"its {medium} was dropped", fault=False)
    for box in media.boxes:
        ledger.drop("box", f"{media.id}/{box.id}", "its image was dropped", fault=False)


def captions(media: Iterable[Media]) -> list[str]:
    return [text.text for image in media for text in image.texts]


def as_id(value: object) -> str | None:
    """42, 42.0 and "42" are one id: tools that rewrite JSON turn each into the others."""
    if type(value) is int and value.bit_length() <= 64:
        return str(value)
    if isinstance(value, float) and value.is_integer() and abs(value) < 2**53:
        value = int(value)
    if isinstance(value, bool) or not isinstance(value, int | str):
        return None
    text = str(value).strip()
    return text if 0 < len(text) <= MAX_ID_CHARACTERS and is_unicode(text) else None


def id_fault(value: object) -> str:
    """Why `as_id` refuses the value."""
    if isinstance(value, str | int) and (length := len(str(value))) > MAX_ID_CHARACTERS:
        return f"its id has {length:,} characters, over the limit of {MAX_ID_CHARACTERS:,}"
    return f"its id is {value!r:.40}, not a string or a whole number"


def as_size(width: object, height: object) -> tuple[int, int] | None:
    across, down = as_number(width), as_number(height)
    if 1 <= across <= MAX_IMAGE_SIDE and 1 <= down <= MAX_IMAGE_SIDE:
        return round(across), round(down)
    return None


def as_names(*values: object) -> tuple[str, ...]:
    """The values that are words. Millions of boxes share a few hundred names."""
    words = (value.strip() for value in values if isinstance(value, str))
    return tuple(sys.intern(word) for word in words if word and is_unicode(word))


def as_number(value: object) -> float:
    """NaN for anything that is not a number."""
    if type(value) is float:
        return value
    if isinstance(value, bool) or not isinstance(value, (int, float, str)):
        return math.nan
    try:
        return float(value)
    except (ValueError, OverflowError):
        return math.nan


def is_unicode(text: str) -> bool:
    return text.isascii() or not any("\ud800" <= character <= "\udfff" for character in text)

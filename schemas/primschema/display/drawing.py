"""Work out what to draw for an item: its words, its regions or clips, and its masks."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple

import numpy as np

from primschema.mask_rates import MaskRates
from primschema.masks import draw_masks
from primschema.reader import Dataset
from primschema.tables import Item, true_moments
from primschema.tasks import View

_WORDS_SHOWN = 80
_BOXES_SHOWN = 40
_CELLS_SHOWN = 128
_MASKED_SAMPLES = ("equivariant", "invariant")


class Word(NamedTuple):
    text: str
    spaced: bool
    """Whether white space follows it."""
    tag: str = ""
    effect: float | None = None
    low: bool | None = None
    """Whether it is in the low-effect set. None if the item has no such set."""
    role: str = ""
    """`modifier` or `noun`, for the two words of a pair."""


class Region(NamedTuple):
    """A box, or a cell of a timeline. A cell is one clip, or several in a long video."""

    rows: range
    """Its rows in the item's features."""
    corners: tuple[float, ...]
    """x1, y1, x2, y2 in pixels, or a start and an end in seconds."""
    effect: float | None = None
    low: bool = False


class Masked(NamedTuple):
    """The positions of the words, and of the regions or clips, that one sample masks."""

    words: frozenset[int] = frozenset()
    visual: frozenset[int] = frozenset()


@dataclass(frozen=True)
class Drawing:
    """An item, ready to be drawn as HTML or in a terminal."""

    item: Item
    words: list[Word]
    regions: list[Region] = field(default_factory=list)
    samples: dict[str, Masked] = field(default_factory=dict)
    """The equivariant and invariant samples of epoch 0, if the item has effects."""
    u: float | None = None
    """The weight of the equivariant sample."""
    headline: str = ""
    """What the item asks for, such as its pair or its true moment."""
    facts: dict[str, str] = field(default_factory=dict)
    """Other columns, as text, by heading."""
    false_texts: list[str] = field(default_factory=list)
    """What the item's text must be preferred to."""

    @property
    def summary(self) -> str:
        """The headline and the facts, on one line."""
        facts = (f"{heading}: {text}" for heading, text in self.facts.items())
        return "; ".join(filter(None, [self.headline, *facts]))


def draw_item(dataset: Dataset, item: Item) -> Drawing:
    """Prepare an item, which must have all its columns, for its task's view."""
    task = dataset.task
    headings = {c.name: c.name for c in task.columns} if task.headings is None else task.headings
    extra = {name: name for name in dataset.schema.names if name not in task.schema.names}
    facts = {heading: _as_text(item.get(name)) for name, heading in {**headings, **extra}.items()}
    return replace(_VIEWS[task.view](dataset, item), facts=facts)


def _plain(dataset: Dataset, item: Item) -> Drawing:
    return Drawing(item, _words(item), _boxes(dataset, item))


def _pair(dataset: Dataset, item: Item) -> Drawing:
    names = item["heldout_pairs"] or [f"{item['modifier']} {item['noun']}"]
    headline = f"{', '.join(names)} ({item['novelty']})"
    return Drawing(item, pair_words(item), _boxes(dataset, item), headline=headline)


def _choices(dataset: Dataset, item: Item) -> Drawing:
    false_texts = [text for text in item["choices"] if text != item["text"]]
    return replace(_plain(dataset, item), false_texts=false_texts)


def _effects(dataset: Dataset, item: Item) -> Drawing:
    low = item["word_low"]
    words = [
        word._replace(effect=effect, low=None if low is None else position in low)
        for position, (word, effect) in enumerate(
            zip(_words(item), item["word_effects"], strict=False)
        )
    ]
    if dataset.task.medium == "video":
        moments = [f"{start:.1f} to {end:.1f} s" for start, end in true_moments(item)]
        noun = "moments" if len(moments) > 1 else "moment"
        headline = f"True {noun} {', '.join(moments)} of {item['duration']:.1f} s"
        drawing = Drawing(item, words, _clips(item), headline=headline)
    else:
        drawing = Drawing(item, words, _scored_boxes(dataset, item))
    if item["visual_effects"] is None:
        return drawing
    masks = item["masks"][0] if item["masks"] else _first_epoch(dataset.manifest.settings, item)
    samples = {
        name: Masked(frozenset(masks[f"{name}_words"]), frozenset(masks[f"{name}_visual"]))
        for name in _MASKED_SAMPLES
    }
    return replace(drawing, samples=samples, u=masks["u"])


_VIEWS: dict[View, Callable[[Dataset, Item], Drawing]] = {
    "plain": _plain,
    "pair": _pair,
    "effects": _effects,
    "choices": _choices,
}


def pair_words(item: Item) -> list[Word]:
    """The words of a composition item, with its modifier and noun marked."""
    roles = {item[f"{role}_index"]: role for role in ("modifier", "noun")}
    return [word._replace(role=roles.get(at, "")) for at, word in enumerate(_words(item))]


def _words(item: Item) -> list[Word]:
    """The stored words. A task that parses nothing has its text split at white space."""
    words = item["words"] or (item["text"] or "").split()
    starts, ends, tags = item["char_starts"], item["char_ends"], item["xpos"]
    return [
        Word(
            word,
            spaced=at + 1 < len(words) and (not starts or starts[at + 1] > ends[at]),
            tag=tags[at] if tags else "",
        )
        for at, word in enumerate(words[:_WORDS_SHOWN])
    ]


def _boxes(dataset: Dataset, item: Item) -> list[Region]:
    boxes = dataset.boxes(item).tolist()
    rows = range(int(dataset.task.whole_image_first), len(boxes))[:_BOXES_SHOWN]
    return [Region(range(row, row + 1), tuple(boxes[row])) for row in rows]


def _scored_boxes(dataset: Dataset, item: Item) -> list[Region]:
    """The boxes with the greatest effects. The greatest comes last, so that it is drawn on top."""
    if item["visual_effects"] is None:
        return _boxes(dataset, item)
    boxes = dataset.boxes(item).tolist()
    rows = np.argsort(item["visual_effects"], kind="stable")[-_BOXES_SHOWN:].tolist()
    return [_region(item, range(row, row + 1), tuple(boxes[row])) for row in rows if boxes]


def _clips(item: Item) -> list[Region]:
    starts, ends = item["clip_starts"], item["clip_ends"]
    step = max(1, -(-len(starts) // _CELLS_SHOWN))
    cells = (range(at, min(at + step, len(starts))) for at in range(0, len(starts), step))
    return [_region(item, rows, (starts[rows[0]], ends[rows[-1]])) for rows in cells]


def _region(item: Item, rows: range, corners: tuple[float, ...]) -> Region:
    if item["visual_effects"] is None:
        return Region(rows, corners)
    effect = float(np.mean(item["visual_effects"][rows.start : rows.stop]))
    return Region(rows, corners, effect, low=set(item["visual_low"] or ()).issuperset(rows))


def _first_epoch(settings: Mapping[str, Any], item: Item) -> Item:
    """The masks that a build with `mask_epochs=1` would have stored."""
    masks = draw_masks(
        [item["item_id"]],
        [item["word_effects"]],
        [item["visual_effects"]],
        moment_clips=[item.get("moment_clips", [])],
        seed=settings.get("seed", 0),
        epoch=0,
        rates=MaskRates(**settings.get("mask_rates", {})),
    )
    return {"u": float(masks.u[0])} | {
        f"{name}_{modality}": np.flatnonzero(getattr(flags, name)[0]).tolist()
        for name in _MASKED_SAMPLES
        for modality, flags in (("words", masks.words), ("visual", masks.visual))
    }


def _as_text(value: object) -> str:
    if value is None or value == []:
        return "none"
    if isinstance(value, list):
        texts = map(_as_text, value)
        # VQAv2 has ten answers to a question, and most are the same.
        return ", ".join(dict.fromkeys(texts) if isinstance(value[0], str) else texts)
    return f"{value:.4g}" if isinstance(value, float) else str(value)

"""The few items that a report shows, chosen by their ids, with all that it takes to draw them."""

from collections import defaultdict
from dataclasses import dataclass, field
from itertools import chain, zip_longest
from typing import Any, NamedTuple

import numpy as np

from primprep.audit.contents import Contents, Item, first_rows, tuples
from primprep.audit.recorded import Recorded
from primschema import MaskRates, draw_masks
from primschema.counters import item_keys

_WORDS_SHOWN = 80
_BOXES_SHOWN = 40
_CELLS_SHOWN = 128
_EPISODES_SHOWN = 2
_SHOTS_SHOWN = 4


class Word(NamedTuple):
    text: str
    spaced: bool
    """Whether white space follows it."""
    tag: str
    effect: float | None
    low: bool
    role: str
    """`modifier`, `noun` or nothing."""


class Region(NamedTuple):
    """A box, or a cell of a timeline: one clip, or in a long video a run of them."""

    rows: range
    corners: tuple[float, ...]
    """x1, y1, x2, y2 in pixels, or a start and an end in seconds."""
    effect: float | None
    low: bool


class Variant(NamedTuple):
    """The positions that one sample masks."""

    words: frozenset[int] = frozenset()
    visual: frozenset[int] = frozenset()


@dataclass(frozen=True)
class Example:
    item: Item
    words: list[Word]
    regions: list[Region] = field(default_factory=list)
    variants: dict[str, Variant] = field(default_factory=dict)
    u: float | None = None


class Episode(NamedTuple):
    number: int
    target: str
    lists: dict[str, list[Example]]


def choose_examples(contents: Contents, count: int) -> list[Example]:
    if contents.manifest.task == "compositions":
        return [_with_boxes(contents, item) for item in _novel_items(contents, count)]
    table = contents.splits["train"].select(["item_id", "media_id"])
    ids = table["item_id"].take(first_rows(table, "media_id")).to_pylist()
    items = contents.whole_items("train", _shuffled(ids)[:count])
    return [_with_effects(contents, item) for item in items]


def choose_episodes(contents: Contents) -> list[Episode]:
    episodes = []
    lists = ("support_modifier", "support_noun", "query")
    head = contents.dataset.episodes().slice(0, _EPISODES_SHOWN)
    for number, (modifier, noun, *members) in enumerate(tuples(head, "modifier", "noun", *lists)):
        shown = {
            name: [Example(i, _words(i)) for i in contents.whole_items("train", ids[:_SHOTS_SHOWN])]
            for name, ids in zip(lists, members, strict=True)
        }
        episodes.append(Episode(number, f"{modifier} {noun}", shown))
    return episodes


def _novel_items(contents: Contents, count: int) -> list[Item]:
    """One of each held-out pair in turn, from different images; other test items fill the rest."""
    if not contents.tests:
        return []
    split, recorded = contents.tests[0], Recorded.of(contents.dataset)
    of_pair = defaultdict(list)
    for row in contents.pairs_among(split, recorded.counts_as, "item_id"):
        of_pair[recorded.counts_as[row[:3]][0]].append(row[3])
    turns = zip_longest(*map(_shuffled, sorted(of_pair.values(), key=len, reverse=True)))
    media_of = dict(contents.rows(split, "item_id", "media_id"))
    chosen: dict[str, str] = {}
    for item_id in filter(None, chain(*turns, _shuffled(list(media_of)))):
        if len(chosen) == count:
            break
        chosen.setdefault(media_of[item_id], item_id)
    return contents.whole_items(split, chosen.values())


def _shuffled(item_ids: list[str]) -> list[str]:
    return [item_ids[row] for row in np.argsort(item_keys(item_ids))]


def _words(item: Item) -> list[Word]:
    roles = {item.get(f"{role}_index"): role for role in ("modifier", "noun")}
    effects, low = item.get("word_effects"), item.get("word_low") or ()
    following = [*item["char_starts"][1:], 0]
    return [
        Word(
            text=word,
            spaced=following[at] > item["char_ends"][at],
            tag=item["xpos"][at],
            effect=effects[at] if effects else None,
            low=at in low,
            role=roles.get(at, ""),
        )
        for at, word in enumerate(item["words"][:_WORDS_SHOWN])
    ]


def _with_boxes(contents: Contents, item: Item) -> Example:
    boxes = contents.dataset.boxes(item).tolist()
    rows = range(1, min(len(boxes), _BOXES_SHOWN + 1))  # Row 0 is the whole image.
    regions = [Region(range(row, row + 1), tuple(boxes[row]), None, False) for row in rows]
    pair = frozenset((item["modifier_index"], item["noun_index"]))
    return Example(item, _words(item), regions, {"masked": Variant(words=pair)})


def _with_effects(contents: Contents, item: Item) -> Example:
    effects, low = np.array(item["visual_effects"]), frozenset(item["visual_low"])
    if contents.manifest.task == "vqa":
        boxes = contents.dataset.boxes(item).tolist()
        # The greatest effects are drawn last, and so on top.
        rows = np.argsort(effects, kind="stable")[-_BOXES_SHOWN:].tolist()
        places = {range(row, row + 1): tuple(boxes[row]) for row in rows}
    else:
        step = -(-len(effects) // _CELLS_SHOWN)
        runs = (range(at, min(at + step, len(effects))) for at in range(0, len(effects), step))
        places = {run: (item["clip_starts"][run[0]], item["clip_ends"][run[-1]]) for run in runs}
    regions = [
        Region(run, corners, float(effects[list(run)].mean()), low.issuperset(run))
        for run, corners in places.items()
    ]
    masks = item["masks"][0] if item["masks"] else _first_epoch(contents, item)
    variants = {
        name: Variant(frozenset(masks[f"{name}_words"]), frozenset(masks[f"{name}_visual"]))
        for name in ("equivariant", "invariant")
    }
    return Example(item, _words(item), regions, variants, masks["u"])


def _first_epoch(contents: Contents, item: Item) -> Item:
    """What `--mask-epochs 1` would have stored."""
    settings: dict[str, Any] = contents.manifest.settings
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
        for name in ("equivariant", "invariant")
        for modality, flags in (("words", masks.words), ("visual", masks.visual))
    }

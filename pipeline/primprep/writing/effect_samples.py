"""The samples of an effects dataset. An item is a question or a query."""

from abc import abstractmethod
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from primprep.engine.arrays import MatrixReader
from primprep.engine.results import Address, read_rows
from primprep.scoring.effects.similarities import Query, Similarities
from primprep.scoring.effects.visual import clip_edges, frame_effects, min_max, moment_clips
from primprep.scoring.effects.words import WordEffects, key_words
from primprep.sources.boxes import box_rows
from primprep.sources.corpus import Answers, Media, Moment, Text
from primprep.stages.parse import WORD_COLUMNS
from primprep.writing.shards import ShardPlan
from primschema.hashing import item_id
from primschema.mask_rates import MaskRates
from primschema.masks import Masks, draw_masks
from primschema.writer import Sample

Item = dict[str, Any]


class MediaPlan(NamedTuple):
    media: Media
    """It holds only the texts of this split."""
    words: list[Address]
    features: Address | None
    feature_rows: list[int] | None
    """The rows to keep, if some imported boxes were dropped."""
    similarities: Similarities | None


@dataclass(frozen=True)
class EffectsShard(ShardPlan):
    """The plan of one shard. Each task adds its own columns."""

    plans: list[MediaPlan]
    scored: bool
    """Whether this split gets visual effects, and so masks."""
    stores_similarity: bool
    word_effects: WordEffects
    rates: MaskRates
    mask_epochs: int
    seed: int

    @abstractmethod
    def boxes(self, media: Media) -> NDArray[np.float32] | None: ...

    @abstractmethod
    def add_columns(self, item: Item, media: Media, text: Text, rows: int) -> Query:
        """Add the task's own columns to the item, and say what its rows are compared with."""

    def samples(self) -> Iterator[Sample]:
        all_words = read_rows((at for plan in self.plans for at in plan.words), *WORD_COLUMNS)
        read = MatrixReader()
        for plan in self.plans:
            media = plan.media
            features = None
            if plan.features:
                features = read(plan.features)[plan.feature_rows or slice(None)].astype(np.float16)
            rows = len(media.boxes if features is None else features)
            items = [
                self._item(plan, text, words, rows, read)
                for text, words in zip(media.texts, all_words, strict=False)
            ]
            for item, masks in zip(items, self._masks(items), strict=True):
                item |= masks
            yield Sample(media.id, items, self.boxes(media), features)

    def _item(
        self, plan: MediaPlan, text: Text, words: Item, rows: int, read: MatrixReader
    ) -> Item:
        media = plan.media
        item = {
            "item_id": item_id(media.id, text.id),
            "media_id": media.id,
            "text_id": text.id,
            "text": text.text,
            **words,
            "word_effects": _as_stored(self.word_effects.of(words["xpos"])),
            "visual_effects": None,
            "visual_similarity": None,
        }
        query = self.add_columns(item, media, text, rows)

        scores = np.zeros(rows, np.float32)
        if query.phrases and (self.scored or self.stores_similarity):
            assert plan.similarities
            scores = plan.similarities.of(query, read)
        if self.stores_similarity:
            item["visual_similarity"] = _as_stored(scores)
        if self.scored:
            inside = query.moment_clips
            effects = frame_effects(scores, inside) if inside else min_max(scores)
            item["visual_effects"] = effects.tolist()
        return item

    def _masks(self, items: list[Item]) -> list[Item]:
        """The columns that follow from effects, for the items of one image or video."""
        if not self.scored:
            columns = ("word_high", "word_low", "visual_high", "visual_low", "masks")
            return [dict.fromkeys(columns)] * len(items)
        epochs = [
            draw_masks(
                [item["item_id"] for item in items],
                [item["word_effects"] for item in items],
                [item["visual_effects"] for item in items],
                moment_clips=[item.get("moment_clips", []) for item in items],
                seed=self.seed,
                epoch=epoch,
                rates=self.rates,
            )
            for epoch in range(max(self.mask_epochs, 1))
        ]
        words, visual = epochs[0].words, epochs[0].visual
        return [
            {
                "word_high": _positions(words.high[row]),
                "word_low": _positions(words.low[row]),
                "visual_high": _positions(visual.high[row]),
                "visual_low": _positions(visual.low[row]),
                "masks": [_stored_masks(masks, row) for masks in epochs[: self.mask_epochs]],
            }
            for row in range(len(items))
        ]


class QuestionShard(EffectsShard):
    def boxes(self, media: Media) -> NDArray[np.float32]:
        return box_rows(media)

    def add_columns(self, item: Item, media: Media, text: Text, rows: int) -> Query:
        assert isinstance(text.label, Answers) and media.size
        item |= {
            "width": media.size[0],
            "height": media.size[1],
            "answers": list(text.label.answers),
            "family": text.label.family,
            "key_words": key_words(item["words"], item["xpos"]),
        }
        return Query(item["item_id"], item["key_words"], [])


class QueryShard(EffectsShard):
    def boxes(self, media: Media) -> None:
        return None

    def add_columns(self, item: Item, media: Media, text: Text, rows: int) -> Query:
        assert isinstance(text.label, Moment) and media.duration
        edges = _as_stored(clip_edges(media.duration, rows))
        inside = (moment_clips(moment, media.duration, rows) for moment in text.moments)
        item |= {
            "duration": media.duration,
            "start": text.label.start,
            "end": text.label.end,
            "true_moments": list(map(list, text.moments)),
            "clip_starts": edges[:-1],
            "clip_ends": edges[1:],
            "moment_clips": sorted({clip for clips in inside for clip in clips}),
        }
        return Query(item["item_id"], [text.text], item["moment_clips"])


def _stored_masks(masks: Masks, row: int) -> Item:
    return {
        "equivariant_words": _positions(masks.words.equivariant[row]),
        "equivariant_visual": _positions(masks.visual.equivariant[row]),
        "invariant_words": _positions(masks.words.invariant[row]),
        "invariant_visual": _positions(masks.visual.invariant[row]),
        "u": float(masks.u[row]),
    }


def _positions(flags: NDArray[np.bool_]) -> list[int]:
    positions: list[int] = flags.nonzero()[0].tolist()
    return positions


def _as_stored(values: Any) -> list[float]:
    """Rounded to float32, so that a tar's JSON and its index hold the same numbers."""
    rounded: list[float] = np.asarray(values, np.float32).tolist()
    return rounded

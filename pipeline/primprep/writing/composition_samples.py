"""The samples of a composition dataset. An item is one pair of one caption."""

from collections.abc import Iterator, Mapping, Sequence
from functools import cached_property
from itertools import islice
from typing import Any

import numpy as np
import pyarrow as pa

from primprep.engine.arrays import MatrixReader
from primprep.engine.results import Results
from primprep.language.rules import Pair, lemmas_of, phrase_of
from primprep.sources.boxes import box_values
from primprep.splits.compositions import ParsedImage, Splits, novelty, pairs_of
from primprep.stages.parse import WORD_COLUMNS, nominal_pairs
from primprep.writing.feature_rows import FeatureRows
from primprep.writing.shards import ShardPlan
from primschema.hashing import item_id
from primschema.writer import Sample


class CompositionShard(ShardPlan):
    """The plan of one shard. It holds plain tuples, which pickle far faster than named ones."""

    def __init__(
        self,
        images: Sequence[ParsedImage],
        splits: Splits,
        split: str,
        parsed: Results[str],
        features: Mapping[str, FeatureRows],
    ) -> None:
        self._images = [(media.id, media.size, len(its)) for media, its in images]
        self._boxes = [box_values(media, whole_image=True).tobytes() for media, _ in images]
        self._features = [features.get(media.id) for media, _ in images]
        self._texts = [caption.text[:2] for image in images for caption in image.captions]
        self._parses = parsed.addresses(text for _, text in self._texts)
        self._holdout = splits.holdout_of(split)
        self._seen = splits.seen.intersection(map(lemmas_of, pairs_of(images)))

    def samples(self) -> Iterator[Sample]:
        words = self._parsed.select(WORD_COLUMNS).to_pylist()
        captions = zip(self._texts, words, self._pairs, strict=True)
        read = MatrixReader()
        for (media_id, size, count), boxes, features in zip(
            self._images, self._boxes, self._features, strict=True
        ):
            width, height = size or (None, None)
            items = [
                {
                    **item_columns(media_id, *text, words, pair),
                    **words,
                    "width": width,
                    "height": height,
                    "novelty": novelty(phrase_of(pair), self._holdout, self._seen),
                    "heldout_pairs": self._holdout.match(pair),
                }
                for text, words, pairs in islice(captions, count)
                for pair in pairs
            ]
            rows = np.frombuffer(boxes).astype(np.float32).reshape(-1, 4)
            yield Sample(media_id, items, rows, features.read(read) if features else None)

    def converted_columns(self) -> dict[str, pa.Array]:
        caption_of_item = np.repeat(np.arange(len(self._pairs)), list(map(len, self._pairs)))
        return {
            name: self._parsed[name].take(caption_of_item).combine_chunks() for name in WORD_COLUMNS
        }

    @cached_property
    def _parsed(self) -> pa.Table:
        return self._parses.read(*WORD_COLUMNS, "pairs")

    @cached_property
    def _pairs(self) -> list[list[Pair]]:
        return nominal_pairs(self._parsed)


def item_columns(
    media_id: str, text_id: str, text: str, words: Mapping[str, Any], pair: Pair
) -> dict[str, Any]:
    """What a dataset and `primprep pairs` both say of an item. `words` holds the words' spans."""
    starts, ends = words["char_starts"], words["char_ends"]
    modifier, noun, kind, modifier_index, noun_index, _ = pair
    modifier_span = starts[modifier_index], ends[modifier_index]
    return {
        "item_id": item_id(
            media_id, text_id, modifier_span, (starts[noun_index], ends[noun_index])
        ),
        "media_id": media_id,
        "text_id": text_id,
        "text": text,
        "modifier": modifier,
        "noun": noun,
        "kind": kind,
        "modifier_index": modifier_index,
        "noun_index": noun_index,
    }

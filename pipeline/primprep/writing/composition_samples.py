"""The samples of a composition dataset. An item is one pair of one caption."""

from collections.abc import Iterator, Mapping, Sequence
from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np

from primprep.engine.arrays import MatrixReader
from primprep.engine.results import Address, Results, read_rows
from primprep.language.rules import Pair
from primprep.sources.boxes import box_rows
from primprep.sources.corpus import Text
from primprep.splits.compositions import ParsedImage, Splits, novelty
from primprep.stages.parse import WORD_COLUMNS
from primprep.writing.feature_rows import FeatureRows
from primschema.hashing import item_id
from primschema.writer import Sample


class CompositionShard:
    """The plan of one shard. It holds plain tuples, which pickle far faster than named ones."""

    def __init__(
        self,
        images: Sequence[ParsedImage],
        splits: Splits,
        split: str,
        parsed: Results[str],
        features: Mapping[str, FeatureRows],
    ) -> None:
        captions = [caption for image in images for caption in image.captions]
        self._images = [(media.id, media.size, len(its)) for media, its in images]
        boxes = [box_rows(media, whole_image=True) for media, _ in images]
        self._boxes, self._box_ends = np.concatenate(boxes), np.cumsum(list(map(len, boxes)))
        self._features = [features.get(media.id) for media, _ in images]
        self._texts = [(caption.text.id, caption.text.text) for caption in captions]
        self._parses: list[tuple[Path, int]] = [(*parsed.address(text),) for _, text in self._texts]
        self._holdout = splits.holdout_of(split)
        self._seen = splits.seen & {pair[:2] for caption in captions for pair in caption.pairs}

    def samples(self) -> Iterator[Sample]:
        parses = read_rows(map(Address._make, self._parses), *WORD_COLUMNS, "pairs")
        captions = zip(self._texts, parses, strict=True)
        read = MatrixReader()
        for (media_id, size, count), boxes, features in zip(
            self._images, np.split(self._boxes, self._box_ends[:-1]), self._features, strict=True
        ):
            items = [
                item
                for text, parse in islice(captions, count)
                for item in self._items(media_id, size, Text(*text), parse)
            ]
            yield Sample(media_id, items, boxes, features.read(read) if features else None)

    def _items(
        self, media_id: str, size: tuple[int, int] | None, text: Text, parse: dict[str, Any]
    ) -> Iterator[dict[str, Any]]:
        width, height = size or (None, None)
        for pair in nominal_pairs(parse.pop("pairs")):
            item = item_columns(media_id, text, parse, pair)
            item.update(parse, width=width, height=height)
            item["novelty"] = novelty(pair, self._holdout, self._seen)
            item["heldout_pairs"] = self._holdout.match(pair)
            yield item


def nominal_pairs(stored: list[dict[str, Any]]) -> list[Pair]:
    """Those of a caption's parsed pairs that become items."""
    return [Pair._make(pair.values()) for pair in stored if pair["nominal"]]


def item_columns(media_id: str, text: Text, words: Mapping[str, Any], pair: Pair) -> dict[str, Any]:
    """What a dataset and `primprep pairs` both say of an item. `words` holds the words' spans."""
    starts, ends = words["char_starts"], words["char_ends"]
    modifier, noun = pair.modifier_index, pair.noun_index
    spans = (starts[modifier], ends[modifier]), (starts[noun], ends[noun])
    return {
        "item_id": item_id(media_id, text.id, *spans),
        "media_id": media_id,
        "text_id": text.id,
        "text": text.text,
        "modifier": pair.modifier,
        "noun": pair.noun,
        "kind": pair.kind,
        "modifier_index": modifier,
        "noun_index": noun,
    }

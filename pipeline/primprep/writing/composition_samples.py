"""The samples of a composition dataset. An item is one pair of one caption."""

from collections.abc import Iterator, Mapping, Sequence
from functools import cached_property
from itertools import islice
from typing import Any

import numpy as np
import pyarrow as pa

from primprep.engine.arrays import MatrixReader
from primprep.engine.results import Results
from primprep.sources.boxes import box_values
from primprep.splits.compositions import ParsedImage, Splits, novelty, pairs_of
from primprep.splits.pair_lists import lemmas_of
from primprep.stages.parse import WORD_COLUMNS
from primprep.writing.feature_rows import FeatureRows
from primprep.writing.pair_items import PairItems, pair_items
from primprep.writing.shards import ShardPlan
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
        self._images = [
            (media.id, media.size or (None, None), sum([len(each.pairs) for each in captions]))
            for media, captions in images
        ]
        # Bytes pickle faster than small arrays.
        self._boxes = [box_values(media, whole_image=True).tobytes() for media, _ in images]
        self._features = [features.get(media.id) for media, _ in images]
        self._captions = [
            (media.id, text.id, text.text) for media, captions in images for text, _, _ in captions
        ]
        self._addresses = parsed.addresses([text for _, _, text in self._captions])
        self._holdout = splits.holdout_of(split)
        self._seen = splits.seen.intersection(map(lemmas_of, set(pairs_of(images))))

    def samples(self) -> Iterator[Sample]:
        columns, read = self._columns(), MatrixReader()
        rows = zip(*columns.values(), strict=True)
        for (media_id, _, count), values, features in zip(
            self._images, self._boxes, self._features, strict=True
        ):
            items = [dict(zip(columns, row, strict=True)) for row in islice(rows, count)]
            boxes = np.frombuffer(values, np.float64).astype(np.float32).reshape(-1, 4)
            yield Sample(media_id, items, boxes, features.read(read) if features else None)

    def converted_columns(self) -> dict[str, pa.Array]:
        table, captions = self._items
        columns = dict(zip(table.column_names, table.columns, strict=True))
        columns |= {name: self._parses[name].take(captions) for name in WORD_COLUMNS}
        return {name: column.combine_chunks() for name, column in columns.items()}

    def _columns(self) -> dict[str, list[Any]]:
        columns: dict[str, list[Any]] = self._items.table.to_pydict()
        captions = self._items.captions.tolist()
        for name in WORD_COLUMNS:  # A caption's items share its lists.
            columns[name] = list(map(self._parses[name].to_pylist().__getitem__, captions))
        sizes = [size for _, size, count in self._images for _ in range(count)]
        phrases = list(zip(columns["modifier"], columns["noun"], columns["kind"], strict=True))
        return columns | {
            "width": [width for width, _ in sizes],
            "height": [height for _, height in sizes],
            "novelty": [novelty(phrase, self._holdout, self._seen) for phrase in phrases],
            "heldout_pairs": [self._holdout.counts_as.get(phrase, []) for phrase in phrases],
        }

    @cached_property
    def _parses(self) -> pa.Table:
        return self._addresses.read(*WORD_COLUMNS, "pairs")

    @cached_property
    def _items(self) -> PairItems:
        return pair_items(self._captions, self._parses)

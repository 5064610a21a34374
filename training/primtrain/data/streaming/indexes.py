"""Where a stream gets each shard's rows: from its Parquet index, or from a table in memory."""

from collections.abc import Sequence
from typing import Protocol

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from primschema.tables import OPTIONAL_COLUMNS
from primtrain.data.layer_features import LayerFeatures
from primtrain.data.layers import warn_of_lacking
from primtrain.data.shards import ItemReader
from primtrain.data.shuffling import Rows


class Indexes(Protocol):
    items: list[int]
    """The number of items in each shard."""
    samples: list[int]

    def table(self, shard: int) -> pa.Table: ...


class StoredIndexes:
    """Reads an index when it is needed and keeps none, so memory does not grow with the split."""

    def __init__(self, reader: ItemReader, split: str, columns: Sequence[str] | None) -> None:
        dataset = reader.dataset
        if split not in dataset.splits:
            dataset.items(split)  # It raises the usual error.
        self._reader, self._columns = reader, reader.columns_to_load(columns)
        self._shards = dataset.manifest.splits[split].shards
        self.samples = [shard.media for shard in self._shards]
        self.items = [shard.items for shard in self._shards]

        lacking = reader.layers.incomplete
        if isinstance(dataset, LayerFeatures) and dataset.lacks_media:
            lacking = [dataset.name, *lacking]
        if lacking:
            total, self.items = (
                sum(self.items),
                [len(self.table(n)) for n in range(len(self.items))],
            )
            warn_of_lacking(dataset, lacking, total - sum(self.items), total)

    def table(self, shard: int) -> pa.Table:
        dataset = self._reader.dataset
        table = dataset.table(self._shards[shard].index, self._columns)
        for name in sorted(OPTIONAL_COLUMNS.intersection(self._columns or ())):
            if name not in table.column_names:
                table = table.append_column(name, pa.nulls(len(table)))
        if isinstance(dataset, LayerFeatures):
            table = table.filter(table["features_offset"].is_valid())
        return self._reader.layers.join(table)


class TableIndexes:
    """Serves the rows of a table that is in memory already, as the trainer's items are."""

    def __init__(self, table: pa.Table) -> None:
        self._table = table
        shards = pc.dictionary_encode(table["shard"].combine_chunks()).indices.to_numpy()
        self.items = np.bincount(shards).tolist()
        self.rows = np.split(np.argsort(shards, kind="stable"), np.cumsum(self.items)[:-1])
        self.numbers = [sample_numbers(table["sample_key"].take(rows)) for rows in self.rows]
        self.samples = [int(numbers[-1]) + 1 for numbers in self.numbers]

    def table(self, shard: int) -> pa.Table:
        return self._table.take(self.rows[shard])


def sample_numbers(keys: pa.ChunkedArray) -> Rows:
    """Number the samples of a shard's items from 0. A sample's items are stored together."""
    changes = np.asarray(pc.not_equal(keys[1:], keys[:-1]), np.intp)
    return np.concatenate([np.zeros(1, np.intp), np.cumsum(changes)])

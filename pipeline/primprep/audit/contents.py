"""A dataset's indexes, read once for all the checks."""

from collections.abc import Iterable, Iterator, Sequence
from functools import cached_property
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from primschema import Dataset, DatasetError
from primschema._shared.console import progress
from primschema.manifest import media_table_name
from primschema.tables import MEDIA, Item
from primschema.tasks import VALIDATION_SPLITS

_MEDIA_COLUMNS = ["media_id", "shard", "row_count"]
_MEDIA_COLUMNS += ["features_offset", "features_size", "features_xxh3"]


class Contents:
    """The columns of a dataset that an audit or a report needs, in memory.

    Attributes:
        splits: Each split's items. There is always a `train`, though it may be empty.
        tests: The names of the splits other than train and val.
    """

    def __init__(self, dataset: Dataset, task_columns: Sequence[str] = ()) -> None:
        self.dataset = dataset
        self.manifest = manifest = dataset.manifest
        self.medium = dataset.task.medium
        columns = ["item_id", "text", "lemmas", *_MEDIA_COLUMNS, *task_columns]
        empty = dataset.task.schema.empty_table().select(columns)
        self.splits: dict[str, pa.Table] = {"train": empty}
        with progress("indexes", len(manifest.splits)) as advance:
            for split in manifest.splits:
                self.splits[split] = dataset.items(split, columns)
                if absent := set(columns).difference(self.splits[split].column_names):
                    raise DatasetError(
                        f"{dataset.path(split)} has no column {min(absent)}. Build it again."
                    )
                advance(1)
        self.tests = [split for split in self.splits if split not in ("train", *VALIDATION_SPLITS)]

    def counts(self, split: str, *columns: str) -> dict[tuple[Any, ...], int]:
        """How many items have each combination of these columns' values."""
        groups = self.splits[split].group_by(list(columns)).aggregate([([], "count_all")])
        return {row[1:]: row[0] for row in tuples(groups, "count_all", *columns)}

    @cached_property
    def media(self) -> dict[str, dict[str, Item]]:
        """Where each image or video is stored, by split and media id."""
        media = {}
        for split, table in self.splits.items():
            rows = table.select(_MEDIA_COLUMNS).take(first_rows(table, "media_id")).to_pylist()
            media[split] = {row["media_id"]: row for row in rows}
        return media

    def media_table(self, split: str, *columns: str) -> pa.Table:
        """Columns of `Dataset.media`. There are no rows if the dataset has no such table."""
        name = media_table_name(split)
        stored = name in self.manifest.files
        return self.dataset.table(name, columns) if stored else MEDIA.empty_table().select(columns)

    @cached_property
    def training_lemmas(self) -> frozenset[str]:
        return frozenset(pc.list_flatten(self.splits["train"]["lemmas"]).unique().to_pylist())

    def whole_items(self, split: str, item_ids: Iterable[str]) -> list[Item]:
        """A few items with all their columns, in the order given. Only their shards are read."""
        ids = list(item_ids)
        wanted = among("item_id", ids)
        tars = set(
            self.splits[split].select(["item_id", "shard"]).filter(wanted)["shard"].to_pylist()
        )
        found = {
            item["item_id"]: item
            for shard in (self.manifest.splits[split].shards if tars else ())
            if shard.tar in tars
            for item in self.dataset.table(shard.index).filter(wanted).to_pylist()
        }
        return [found[item_id] for item_id in ids if item_id in found]


def tuples(table: pa.Table, *columns: str) -> Iterator[tuple[Any, ...]]:
    """The values of these columns, row by row."""
    for batch in table.select(list(columns)).to_batches(10_000):
        yield from zip(*(column.to_pylist() for column in batch.columns), strict=True)


def among(column: str, values: Iterable[str]) -> pc.Expression:
    """A filter for the rows whose string `column` has one of the values."""
    return pc.field(column).isin(pa.array(list(values), pa.string()))


def first_rows(table: pa.Table, *columns: str) -> pa.Array:
    """The number of the first row with each combination of these columns' values, in order."""
    numbered = table.select(list(columns)).append_column("row", pa.array(np.arange(len(table))))
    firsts = numbered.group_by(list(columns)).aggregate([("row", "min")])["row_min"]
    return pa.array(np.sort(firsts.to_numpy()))

"""A dataset's indexes, read once for all the checks."""

from collections.abc import Collection, Iterable, Iterator
from functools import cached_property
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from primprep.audit.recorded import Lemmas
from primschema import Dataset, DatasetError
from primschema._shared.console import progress
from primschema.tasks import FORMATS

Item = dict[str, Any]

_OF_MEDIA = ["media_id", "text", "shard", "row_count"]
_OF_MEDIA += ["features_offset", "features_size", "features_xxh3"]
_OF_EFFECTS = ["xpos", "word_low", "visual_low"]
_OF_TASK = {
    "compositions": [
        *("text_id", "modifier", "noun", "kind", "modifier_index", "noun_index"),
        *("novelty", "heldout_pairs"),
    ],
    "vqa": _OF_EFFECTS,
    "tvg": [*_OF_EFFECTS, "moment_clips"],
}


class Contents:
    def __init__(self, dataset: Dataset) -> None:
        self.dataset = dataset
        self.manifest = manifest = dataset.manifest
        self.medium = "video" if manifest.task == "tvg" else "image"
        columns = ["item_id", "lemmas", *_OF_MEDIA, *_OF_TASK[manifest.task]]
        empty = FORMATS[manifest.task].schema.empty_table().select(columns)
        self.splits: dict[str, pa.Table] = {"train": empty}
        with progress("indexes", len(manifest.splits)) as advance:
            for split in manifest.splits:
                self.splits[split] = dataset.items(split, columns)
                if absent := set(columns).difference(self.splits[split].column_names):
                    raise DatasetError(
                        f"{dataset.path(split)} has no column {min(absent)}. Build it again."
                    )
                advance(1)
        self.tests = [split for split in self.splits if split not in ("train", "val")]

    def rows(self, split: str, *columns: str) -> Iterator[tuple[Any, ...]]:
        return tuples(self.splits[split], *columns)

    def pairs_among(
        self, split: str, pairs: Collection[Lemmas], *columns: str
    ) -> Iterator[tuple[Any, ...]]:
        """The kind, modifier, noun and these columns of each item that is one of `pairs`."""
        table = self.splits[split].select(["kind", "modifier", "noun", *columns])
        for column, part in (("modifier", 1), ("noun", 2)):
            table = table.filter(among(column, {pair[part] for pair in pairs}))
        return (row for row in tuples(table, *table.column_names) if row[:3] in pairs)

    def counts(self, split: str, *columns: str) -> dict[tuple[Any, ...], int]:
        """How many items have each combination of these columns' values."""
        groups = self.splits[split].group_by(list(columns)).aggregate([([], "count_all")])
        return {row[1:]: row[0] for row in tuples(groups, "count_all", *columns)}

    @cached_property
    def media(self) -> dict[str, dict[str, Item]]:
        """By split and id: where an image or video is stored, and one of its texts."""
        media = {}
        for split, table in self.splits.items():
            rows = table.select(_OF_MEDIA).take(first_rows(table, "media_id")).to_pylist()
            media[split] = {row["media_id"]: row for row in rows}
        return media

    @cached_property
    def training_lemmas(self) -> frozenset[str]:
        return frozenset(pc.list_flatten(self.splits["train"]["lemmas"]).unique().to_pylist())

    def whole_items(self, split: str, item_ids: Iterable[str]) -> list[Item]:
        """Every column of a few items, in the order given; only their indexes are read again."""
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
    for batch in table.select(list(columns)).to_batches(10_000):
        yield from zip(*(column.to_pylist() for column in batch.columns), strict=True)


def among(column: str, values: Iterable[str]) -> pc.Expression:
    return pc.field(column).isin(pa.array(list(values), pa.string()))


def first_rows(table: pa.Table, *columns: str) -> pa.Array:
    """The row at which each combination of these columns' values first stands, in order."""
    numbered = table.select(list(columns)).append_column("row", pa.array(np.arange(len(table))))
    firsts = numbered.group_by(list(columns)).aggregate([("row", "min")])["row_min"]
    return pa.array(np.sort(firsts.to_numpy()))

"""A stage's results. They stay in the cache, and processes pass each other their addresses."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from itertools import groupby, islice
from pathlib import Path
from typing import Any, Generic, NamedTuple

import numpy as np
import pyarrow as pa

from primprep.engine.cache import read_entry
from primprep.engine.stage import Row, Stage

_ROWS_IN_A_BATCH = 10_000


class Address(NamedTuple):
    """A row of a cache entry."""

    entry: Path
    row: int


class Results(Generic[Row]):
    def __init__(
        self, stage: Stage[Row], partitions: Iterable[tuple[Path, list[str]]], lock: object = None
    ) -> None:
        self._lock = lock  # Results may outlive the engine, and must not be pruned meanwhile.
        self._identify = stage.identify
        self._addresses = {
            key: Address(entry, row) for entry, keys in partitions for row, key in enumerate(keys)
        }

    def address(self, row: Row) -> Address:
        """Where the result for an input row is stored."""
        return self._addresses[self._identify(row)]

    def read(self, rows: Iterable[Row], *columns: str) -> Iterator[dict[str, Any]]:
        """The results for these input rows. Reading is fastest in the order they were run in."""
        return read_rows(map(self.address, rows), *columns)


def read_batches(addresses: Iterable[tuple[Path, int]], *columns: str) -> Iterator[pa.Table]:
    """Some columns of the rows at these addresses, in their order, many rows at a time."""
    waiting = iter(addresses)
    while batch := list(islice(waiting, _ROWS_IN_A_BATCH)):
        entries, rows = [entry for entry, _ in batch], np.array([row for _, row in batch])
        places: defaultdict[Path, list[int]] = defaultdict(list)
        # Neighbours mostly share an entry, and a path is slow to hash.
        for entry, run in groupby(range(len(batch)), entries.__getitem__):
            places[entry] += run
        parts = [read_entry(entry).select(columns).take(rows[at]) for entry, at in places.items()]
        # A user's stage has no declared types, so its partitions' types may differ.
        table = pa.concat_tables(parts, promote_options="permissive")
        yield table.take(np.argsort(np.concatenate(list(places.values()))))


def read_rows(addresses: Iterable[Address], *columns: str) -> Iterator[dict[str, Any]]:
    for table in read_batches(addresses, *columns):
        yield from table.to_pylist()

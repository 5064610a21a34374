"""A stage's results. They stay in the cache, and processes pass each other their addresses."""

from bisect import bisect_right
from collections.abc import Iterable, Iterator
from itertools import accumulate, chain, count, islice
from pathlib import Path
from typing import Any, Generic, NamedTuple

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from primprep.engine.cache import read_entry
from primprep.engine.stage import Row, Stage

_ROWS_IN_A_BATCH = 10_000


class Address(NamedTuple):
    """A row of a cache entry."""

    entry: Path
    row: int


class Addresses(NamedTuple):
    """Many addresses, in a form that is quick to make, to send and to read."""

    entries: list[Path]
    entry_numbers: NDArray[np.intp]
    rows: NDArray[np.intp]

    @classmethod
    def of(cls, addresses: list[Address]) -> "Addresses":
        numbers: dict[Path, int] = {}
        entry_numbers = [numbers.setdefault(entry, len(numbers)) for entry, _ in addresses]
        return cls(list(numbers), np.array(entry_numbers), np.array([row for _, row in addresses]))

    def read(self, *columns: str) -> pa.Table:
        """Some columns of these rows, of which there must be at least one, in their order."""
        order = np.argsort(self.entry_numbers, kind="stable")
        rows = np.split(self.rows[order], np.cumsum(np.bincount(self.entry_numbers))[:-1])
        parts = [
            read_entry(entry).select(columns).take(its_rows)
            for entry, its_rows in zip(self.entries, rows, strict=True)
        ]
        # A user's stage has no declared types, so its partitions' types may differ.
        return pa.concat_tables(parts, promote_options="permissive").take(np.argsort(order))


class Results(Generic[Row]):
    def __init__(
        self, stage: Stage[Row], partitions: list[tuple[Path, list[str]]], lock: object = None
    ) -> None:
        self._lock = lock  # Results may outlive the engine, and must not be pruned meanwhile.
        self._identify = stage.identify
        self._entries = [entry for entry, _ in partitions]
        # The rows are numbered through all the entries.
        self._starts = list(accumulate((len(keys) for _, keys in partitions), initial=0))
        self._numbers = dict(zip(chain.from_iterable(keys for _, keys in partitions), count()))

    def address(self, row: Row) -> Address:
        """Where the result for an input row is stored."""
        number = self._numbers[self._identify(row)]
        entry = bisect_right(self._starts, number) - 1
        return Address(self._entries[entry], number - self._starts[entry])

    def addresses(self, rows: Iterable[Row]) -> Addresses:
        numbers = np.fromiter(map(self._numbers.__getitem__, map(self._identify, rows)), np.intp)
        starts = np.array(self._starts)
        entries = np.searchsorted(starts, numbers, side="right") - 1
        used, among_used = np.unique(entries, return_inverse=True)
        return Addresses([self._entries[n] for n in used], among_used, numbers - starts[entries])

    def tables(self, rows: Iterable[Row], *columns: str) -> Iterator[pa.Table]:
        """Some columns of the results for these input rows, in their order, many at a time."""
        return (self.addresses(batch).read(*columns) for batch in _batches(rows))

    def read(self, rows: Iterable[Row], *columns: str) -> Iterator[dict[str, Any]]:
        """The results for these input rows. Reading is fastest in the order they were run in."""
        return (row for table in self.tables(rows, *columns) for row in table.to_pylist())


def read_batches(addresses: Iterable[Address], *columns: str) -> Iterator[pa.Table]:
    """Some columns of the rows at these addresses, in their order, many rows at a time."""
    return (Addresses.of(batch).read(*columns) for batch in _batches(addresses))


def read_rows(addresses: Iterable[Address], *columns: str) -> Iterator[dict[str, Any]]:
    for table in read_batches(addresses, *columns):
        yield from table.to_pylist()


def _batches(rows: Iterable[Row]) -> Iterator[list[Row]]:
    waiting = iter(rows)
    while batch := list(islice(waiting, _ROWS_IN_A_BATCH)):
        yield batch

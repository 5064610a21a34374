"""A stage's output, which stays in the cache: the driver and the workers pass addresses into it."""

from collections.abc import Iterable, Iterator
from functools import lru_cache
from pathlib import Path
from typing import Any, Generic, NamedTuple

from primprep.engine.cache import read_entry
from primprep.engine.stage import Row, Stage

OPEN_ENTRIES = 256


class Address(NamedTuple):
    entry: Path
    row: int


class Results(Generic[Row]):
    def __init__(
        self, stage: Stage[Row], partitions: Iterable[tuple[Path, list[str]]], claim: object = None
    ) -> None:
        self._claim = claim  # Results may outlive the engine, and must not be pruned meanwhile.
        self._identify = stage.identify
        self._addresses = {
            key: Address(entry, row) for entry, keys in partitions for row, key in enumerate(keys)
        }

    def address(self, row: Row) -> Address:
        """Where the output for an input row lies."""
        return self._addresses[self._identify(row)]

    def read(self, rows: Iterable[Row], *columns: str) -> Iterator[dict[str, Any]]:
        """The outputs for these input rows. Quickest in the order in which the stage had them."""
        return read_rows(map(self.address, rows), *columns)


def read_rows(addresses: Iterable[Address], *columns: str) -> Iterator[dict[str, Any]]:
    """Some columns of the rows at these addresses, as Python values."""
    open_entry = lru_cache(OPEN_ENTRIES)(lambda entry: read_entry(entry).select(columns))
    for entry, row in addresses:
        yield open_entry(entry).slice(row, 1).to_pylist()[0]

"""Read many rows of a stage's output at once. One at a time, they cost several times more."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa

from primprep.engine.cache import read_entry
from primprep.engine.results import Address

_ROWS_IN_A_BATCH = 10_000


def gather_batches(addresses: Iterable[Address], *columns: str) -> Iterator[pa.Table]:
    """Some columns of the rows at these addresses, in their order."""
    waiting = iter(addresses)
    while batch := list(islice(waiting, _ROWS_IN_A_BATCH)):
        places: defaultdict[Path, list[int]] = defaultdict(list)
        for place, (entry, _) in enumerate(batch):
            places[entry].append(place)
        rows = np.array([row for _, row in batch])
        parts = [read_entry(entry).select(columns).take(rows[at]) for entry, at in places.items()]
        yield pa.concat_tables(parts).take(np.argsort(np.concatenate(list(places.values()))))


def gather_rows(addresses: Iterable[Address], *columns: str) -> Iterator[dict[str, Any]]:
    for table in gather_batches(addresses, *columns):
        yield from table.to_pylist()

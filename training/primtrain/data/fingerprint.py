"""Digests of a split's content, which do not depend on its shards or its row order.

Runs store these digests, so the way that they are computed cannot change.
"""

from collections.abc import Sequence
from typing import Self

import pyarrow as pa
import pyarrow.compute as pc
import xxhash
from pydantic import BaseModel

from primschema.hashing import digest


class Fingerprint(BaseModel, frozen=True):
    count: int
    items: str
    features: str
    """Kept apart from `items`, since runs on the same items compare even if features differ."""

    @classmethod
    def of(cls, table: pa.Table, item_columns: Sequence[str], media_columns: Sequence[str]) -> Self:
        items, features = (digest_columns(table, names) for names in (item_columns, media_columns))
        return cls(count=table.num_rows, items=items, features=features)


def digest_columns(table: pa.Table, names: Sequence[str]) -> str:
    order = pc.sort_indices(table["item_id"])
    return digest([_column_digest(table[name].take(order)) for name in names])


def digest_layout(table: pa.Table) -> str:
    """Unlike the other digests, this one is of the row order and of each item's shard."""
    return digest([_column_digest(table[name]) for name in ("item_id", "shard")])


def _column_digest(column: pa.ChunkedArray, step: int = 10_000) -> str:
    """Hash the values as text. ASCII separators end each value and divide a list's entries."""
    if pa.types.is_list(column.type) and pa.types.is_string(column.type.value_type):
        column = pc.binary_join(column, "\x1f")
    state = xxhash.xxh3_128()
    for start in range(0, len(column), step):
        values = column.slice(start, step).to_pylist()
        state.update("".join(f"{'' if each is None else each}\x1e" for each in values).encode())
    return state.hexdigest()

"""Rows of an Arrow table as dicts. Only the rows that are asked for become Python objects.

Arrow's `take` and `to_pylist` would copy each word of a batch twice, and cost more than reading its
features. So values are picked straight from Arrow's buffers, and words from a vocabulary.
"""

from collections.abc import Callable, Sequence
from itertools import pairwise, repeat
from typing import Any

import numpy as np
import pyarrow as pa

from primtrain.data.shuffling import Rows

Columns = dict[str, list[Any]]
_Picker = Callable[[Rows], list[Any]]
"""Gives what `column.take(rows).to_pylist()` would."""

_FEW_ROWS = 4
"""A picker has a fixed cost for each call, which fewer rows do not repay."""
_REPEATS = 10
"""Strings get a vocabulary if they occur this often on average, as each worker may copy it."""


class TableRows:
    def __init__(self, table: pa.Table) -> None:
        self._table = table
        self._columns = dict(zip(table.column_names, table.columns, strict=True))
        self._pickers = {
            name: _picker(column.chunk(0)) if column.num_chunks == 1 else _arrow_picker(column)
            for name, column in self._columns.items()
        }

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), (self._table,)

    def take(self, rows: Sequence[int]) -> list[dict[str, Any]]:
        if len(rows) <= _FEW_ROWS:
            columns = self._columns.items()
            return [{name: column[row].as_py() for name, column in columns} for row in rows]
        return as_rows(self.take_columns(rows))

    def take_columns(self, rows: Sequence[int]) -> Columns:
        wanted = np.array(rows, np.intp)
        return {name: pick(wanted) for name, pick in self._pickers.items()}


def as_rows(columns: Columns) -> list[dict[str, Any]]:
    return list(map(dict, map(zip, repeat(columns), zip(*columns.values(), strict=True))))


def _picker(column: pa.Array) -> _Picker:
    if not len(column):  # The values of lists that are all empty.
        return lambda rows: []
    if column.null_count:
        return _arrow_picker(column)
    if pa.types.is_integer(column.type) or column.type in (pa.float32(), pa.float64()):
        numbers = column.to_numpy()
        return lambda rows: numbers.take(rows).tolist()
    if pa.types.is_string(column.type):
        return _string_picker(column)
    if pa.types.is_list(column.type):
        return _list_picker(column)
    return _arrow_picker(column)


def _arrow_picker(column: pa.Array | pa.ChunkedArray) -> _Picker:
    return lambda rows: column.take(rows).to_pylist()


def _string_picker(column: pa.StringArray) -> _Picker:
    encoded = column.dictionary_encode()
    if len(encoded.dictionary) * _REPEATS > len(column):
        return _text_picker(column)
    vocabulary = encoded.dictionary.to_numpy(zero_copy_only=False)
    codes = encoded.indices.to_numpy().astype(np.min_scalar_type(len(vocabulary)))
    return lambda rows: vocabulary.take(codes.take(rows)).tolist()


def _text_picker(column: pa.StringArray) -> _Picker:
    _, offsets, data = column.buffers()
    starts, text = np.frombuffer(offsets, np.int32)[column.offset :], memoryview(data)
    stops = starts[1:]

    def pick(rows: Rows) -> list[Any]:
        spans = zip(starts.take(rows).tolist(), stops.take(rows).tolist(), strict=True)
        return [str(text[start:stop], "utf-8") for start, stop in spans]

    return pick


def _list_picker(column: pa.ListArray) -> _Picker:
    offsets, pick_values = column.offsets.to_numpy(), _picker(column.values)
    starts, stops = offsets[:-1], offsets[1:]

    def pick(rows: Rows) -> list[Any]:
        own_stops = stops.take(rows)
        lengths = own_stops - starts.take(rows)
        ends = lengths.cumsum()
        # A list's values lie this much further on in the column than among those picked.
        shifts = (own_stops - ends).repeat(lengths)
        values = pick_values(np.arange(len(shifts)) + shifts)
        return [values[start:end] for start, end in pairwise([0, *ends.tolist()])]

    return pick

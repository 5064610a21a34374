"""Rows of an Arrow table as dicts. Only the rows that are asked for leave Arrow."""

from collections.abc import Sequence
from typing import Any

import pyarrow as pa

_FEW_ROWS = 24
"""Arrow's `take` has a fixed cost for each column, which fewer rows do not repay."""


class TableRows:
    def __init__(self, table: pa.Table) -> None:
        self._table = table
        self._columns = dict(zip(table.column_names, table.columns, strict=True))

    def take(self, rows: Sequence[int]) -> list[dict[str, Any]]:
        if len(rows) <= _FEW_ROWS:
            columns = self._columns.items()
            return [{name: column[row].as_py() for name, column in columns} for row in rows]
        taken: list[dict[str, Any]] = self._table.take(rows).to_pylist()
        return taken

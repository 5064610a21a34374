"""The rows of a table under a reader's own column names, whatever the file's format."""

from collections.abc import Iterable, Iterator, Mapping
from typing import Any, NamedTuple

from primschema._shared.table_files.columns import Columns

Entry = tuple[str, Mapping[str, Any] | ValueError]
"""A record's place in its file, and the record or the reason why it cannot be read."""


class Row(NamedTuple):
    place: str
    """Such as "line 3" or "record 3"."""
    values: dict[str, Any]
    """By the reader's column names. An empty cell or a null is None."""
    others: dict[str, Any]
    """The values that were not read, by their own titles."""
    fault: str | None = None
    """Why the row cannot be read. It then has no values."""


class Table:
    """Iterate over it once, for its rows."""

    def __init__(self, entries: Iterable[Entry], columns: Columns) -> None:
        self._entries, self._columns = entries, columns
        self.passed_over: dict[str, str] = {}
        """Each title that gave way to another of the same column, and had a different value."""

    def __iter__(self) -> Iterator[Row]:
        titles: tuple[str, ...] = ()
        found: dict[str, list[str]] = {}
        for place, record in self._entries:
            if isinstance(record, ValueError):
                yield Row(place, {}, {}, str(record))
                continue
            if tuple(record) != titles:
                titles, found = tuple(record), self._columns.find(record)
            others = dict(record)
            values = {column: self._take(others, found[column]) for column in found}
            yield Row(place, values, others)

    def _take(self, record: dict[str, Any], titles: list[str]) -> Any:
        """Remove and return the first value under these titles. Rivals that differ stay."""
        value, read = None, ""
        for title in titles:
            if value is None:
                value, read = record.pop(title), title
            elif record[title] in (None, value):
                del record[title]
            else:
                self.passed_over[title] = read
        return value

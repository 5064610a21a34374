"""Read a user's table: CSV, TSV, a JSON list, JSON Lines or Parquet."""

import re
from collections.abc import Callable, Iterator
from itertools import chain
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq

from primschema._shared.decoding import decode
from primschema._shared.table_files.columns import Columns, MissingColumnError
from primschema._shared.table_files.delimited import delimited_entries
from primschema._shared.table_files.json_records import json_entries, parse_record
from primschema._shared.table_files.table import Entry, Row, Table
from primschema.errors import PrimError

__all__ = [
    "DELIMITED",
    "JSON_LINES",
    "PARQUET",
    "SUFFIXES",
    "Columns",
    "MissingColumnError",
    "Row",
    "Table",
    "delimited_table",
    "parse_record",
    "read_table",
    "table_suffix",
]

JSON_LINES = (".jsonl", ".ndjson", ".jsonlines", ".jl", ".ldjson")
PARQUET = (".parquet", ".pq")
DELIMITED = (".csv", ".tsv", ".tab")
SUFFIXES = (*JSON_LINES, ".json", *PARQUET, *DELIMITED, ".txt")
_SPREADSHEETS = (".xlsx", ".xls", ".ods", ".numbers")
_ARCHIVES = (".zip", ".tar", ".tgz")
_ROWS_IN_A_BATCH = 1024


def table_suffix(path: Path) -> str:
    """The extension in lower case, before any .gz."""
    return Path(path.name.lower().removesuffix(".gz")).suffix


def read_table(
    path: Path, columns: Columns, read: Callable[[Path], bytes] = Path.read_bytes
) -> Table:
    """Open a table that has the required columns and at least one row.

    `read` gives the bytes of a text file, and may unpack them.
    """
    entries = _entries(path, columns, read)
    if (first := next(entries, None)) is None:
        raise PrimError(f"{path} is empty. Write it again, or remove it.")
    return Table(chain([first], entries), columns)


def delimited_table(text: str, origin: str, columns: Columns) -> Table:
    """The table in the text of a CSV or TSV file. It may have no rows."""
    return Table(delimited_entries(text, origin, columns), columns)


def _entries(path: Path, columns: Columns, read: Callable[[Path], bytes]) -> Iterator[Entry]:
    suffix = table_suffix(path)
    if suffix in _SPREADSHEETS:
        raise PrimError(f"{path} is a spreadsheet. Save it as CSV in UTF-8.")
    if suffix in _ARCHIVES:
        raise PrimError(f"{path} is an archive, and not a table. Unpack it first.")
    if suffix in PARQUET:
        return _parquet_entries(path, columns)
    text = decode(read(path), str(path))
    if not text or text.isspace():
        return iter(())
    if suffix in (*JSON_LINES, ".json") or (
        suffix not in DELIMITED and re.match(r"\s*[\[{]", text)
    ):
        return json_entries(text, str(path), columns, by_line=suffix in JSON_LINES)
    return delimited_entries(text, str(path), columns)


def _parquet_entries(path: Path, columns: Columns) -> Iterator[Entry]:
    try:
        with pq.ParquetFile(path) as file:
            if columns.missing(titles := file.schema_arrow.names):
                raise columns.refusal(str(path), titles)
            batches = file.iter_batches(_ROWS_IN_A_BATCH)
            records = (record for batch in batches for record in batch.to_pylist())
            yield from ((f"record {n}", record) for n, record in enumerate(records, start=1))
    except (pa.ArrowException, OSError, ValueError) as error:
        raise PrimError(f"{path} cannot be read as Parquet ({error}). Write it again.") from None

"""The records of a CSV or TSV file, as spreadsheets, pandas and people write them."""

import ast
import csv
import io
import json
import re
import warnings
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from itertools import islice
from typing import Any, NamedTuple

from primschema._shared.table_files.columns import Columns
from primschema._shared.table_files.table import Entry
from primschema._shared.text import printable
from primschema.errors import PrimError

_SEPARATORS = "\t;|,"
_LINES_SEARCHED = 50
_CHARACTERS_SNIFFED = 8192
_DECIMAL_COMMA = re.compile(r"[+-]?\d+,(\d+)")
_ROUNDED = re.compile(r"\d([.,]\d{1,14})?E\+\d\d")
_WHOLE = re.compile(r"(\d+)\.0")


class _Header(NamedTuple):
    line: int
    """Counted from 1. It is 0 if the columns are named by their positions."""
    separator: str
    titles: list[str]


def delimited_entries(text: str, origin: str, columns: Columns) -> Iterator[Entry]:
    # Files joined with `cat` keep their byte-order marks.
    lines = [line.lstrip("\ufeff") for line in io.StringIO(text, newline="")]
    header = _find_header(lines, columns)
    if columns.missing(header.titles):
        raise columns.refusal(origin, header.titles)
    for column, titles in columns.find(header.titles).items():
        if len(set(titles)) < len(titles):
            raise PrimError(f"{origin} has two columns for {column} with one title. Remove one.")
    return _entries(_rows(lines, header, origin), header, columns)


def _find_header(lines: list[str], columns: Columns) -> _Header:
    """The first line with the most known titles. Lines above it are the table's own title."""
    filled = ((number, line) for number, line in enumerate(lines, start=1) if line.strip())
    top = dict(islice(filled, _LINES_SEARCHED)) or {1: ""}
    if columns.by_position:
        first = _as_header(0, list(top.values()))
        return first._replace(titles=[str(n + 1) for n in range(len(first.titles))])
    return max(
        (_as_header(number, [line]) for number, line in top.items()),
        key=lambda each: (
            not columns.missing(each.titles),
            len(columns.find(each.titles)),
            len(each.titles) > 1,
        ),
    )


def _as_header(number: int, lines: list[str]) -> _Header:
    sniffer = csv.Sniffer()
    sniffer.preferred = list(_SEPARATORS)  # Texts are full of commas.
    try:
        separator = sniffer.sniff("".join(lines)[:_CHARACTERS_SNIFFED], _SEPARATORS).delimiter
        cells = next(csv.reader(lines, delimiter=separator, skipinitialspace=True))
    except csv.Error:
        return _Header(number, ",", [lines[0].strip()])
    return _Header(number, separator, [cell.strip() for cell in cells])


def _rows(
    lines: Sequence[str], header: _Header, origin: str
) -> Iterator[tuple[int, list[str] | ValueError]]:
    """Each row's first line and its cells. Quotes are strict, or one could swallow other rows."""
    body = islice(lines, header.line, None)
    reader = csv.reader(body, delimiter=header.separator, skipinitialspace=True, strict=True)
    while (line := header.line + reader.line_num + 1) <= len(lines):
        try:
            yield line, [cell.strip() for cell in next(reader)]
        except csv.Error as error:
            fault = (
                f"a quote is out of place, or a cell is too long ({error}); put quotes around "
                'the cell, and write each quote inside it twice, as ""'
            )
            if header.line + reader.line_num > line:
                raise PrimError(f"{origin}, line {line}: {printable(fault)}.") from None
            yield line, ValueError(printable(fault))


def _entries(
    rows: Iterable[tuple[int, list[str] | ValueError]], header: _Header, columns: Columns
) -> Iterator[Entry]:
    titles = header.titles
    kinds = [columns.column_titled(title) for title in titles]
    # A header that ends in a separator has no more columns for it.
    width = max(number for number, title in enumerate(titles, start=1) if title)
    for line, cells in rows:
        if isinstance(cells, ValueError):
            yield f"line {line}", cells
            continue
        # Files joined with `cat` repeat their header.
        if not any(cells) or cells == titles:
            continue
        try:
            if any(cells[width:]):
                raise ValueError(
                    "it has more cells than the header; put quotes around a cell that holds "
                    f"{header.separator!r}"
                )
            record: dict[str, Any] = dict.fromkeys(filter(None, titles))
            for title, column, cell in zip(titles, kinds, cells, strict=False):
                if cell and column in columns.lists and cell[0] + cell[-1] in ("[]", "()"):
                    record[title] = _as_list(cell)
                elif cell and column in columns.numbers:
                    record[title] = _with_decimal_point(cell, header.separator)
                elif cell and column in columns.ids:
                    record[title] = _as_id(cell)
                elif cell and title:
                    record[title] = cell
        except ValueError as fault:
            yield f"line {line}", fault
        else:
            yield f"line {line}", record


def _as_list(cell: str) -> object:
    """A list as JSON or Python writes it. Other text in brackets stays text."""
    with suppress(ValueError, RecursionError):
        return json.loads(cell)
    try:
        with warnings.catch_warnings(action="ignore"):
            value = ast.literal_eval(cell)
    except (ValueError, TypeError, SyntaxError, RecursionError, MemoryError):
        return cell
    if not isinstance(value, list | tuple):
        return cell
    # Python would join the strings of NumPy's ['a' 'b'] into one.
    if "".join(repr(value).split()) != "".join(cell.split()):
        raise ValueError(f"{cell!r:.60} is not a list as JSON or Python writes it, with commas")
    return list(value)


def _as_id(cell: str) -> str:
    """pandas writes 42.0 in a column with gaps. Excel rounds long ids, so that they merge."""
    if _ROUNDED.fullmatch(cell):
        raise ValueError(
            f"a spreadsheet has rounded its id to {cell}; import the column as text, and save again"
        )
    return whole[1] if (whole := _WHOLE.fullmatch(cell)) else cell


def _with_decimal_point(cell: str, separator: str) -> str:
    number = _DECIMAL_COMMA.fullmatch(cell)
    if not number:
        return cell
    # Spreadsheets separate cells by semicolons just where the comma is the decimal mark.
    if len(number[1]) == 3 and separator != ";":
        raise ValueError(f"the comma in {cell:.40} could mark thousands or decimals; use a point")
    return cell.replace(",", ".")

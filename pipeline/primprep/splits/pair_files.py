"""Read and write files of modifier-noun pairs: a pair on each line, a table, or JSON."""

import json
import re
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from primprep.sources.files import lines, parse_json, read_text, unique_keys
from primprep.sources.files.unpacking import read_file
from primschema._shared.files import atomic_path
from primschema._shared.table_files import (
    JSON_LINES,
    PARQUET,
    Columns,
    delimited_table,
    read_table,
    table_suffix,
)
from primschema.errors import PrimError

_TITLES = {
    "modifier": ("modifier", "mod", "attribute", "attr", "state", "property", "color", "colour"),
    "adjective": ("adjective", "adj"),
    "verb": ("verb", "action"),
    "noun": ("noun", "object", "obj", "head", "entity"),
    "pair": ("pair", "heldout_pair"),
}
_COLUMNS = Columns(
    {name: [*titles, *(f"{title}s" for title in titles)] for name, titles in _TITLES.items()},
    required=[["noun", "pair"], ["modifier", "adjective", "verb", "pair"]],
    remedy="Title the columns modifier and noun.",
)
_NEVER_IN_A_PAIR = {"noun", "modifier", "attribute", "attr", "adjective", "adj", "verb", "obj"}
_BETWEEN_CELLS = re.compile(r'[\t;|,"]')
_BETWEEN_WORDS = re.compile("[\\s,;|_\"'\ufeff\u200b\u2018\u2019\u201c\u201d]+")
_LEMMA = re.compile(r"(?=.*[^\W\d])[\w\u0300-\u036f.-]{1,100}")


class _Entry(NamedTuple):
    place: str
    value: object
    is_line: bool = False
    """Whether it is a line of a file that has no header."""


def read_pair_file(path: Path) -> list[str]:
    pairs = []
    for place, entry, is_line in _entries(path):
        try:
            pairs.append(as_pair(entry))
        except ValueError as fault:
            message = f"{path}, {place}: {fault}."
            if is_line:
                message += " A table with more columns needs a header that names modifier and noun."
            raise PrimError(message) from None
    if not pairs:
        raise PrimError(f'{path} lists no pairs. Give one on each line, such as "red bus".')
    return pairs


def write_pair_file(path: Path, pairs: list[str]) -> None:
    match path.suffix.lower():
        case ".json":
            rows = [json.dumps(pairs, indent=2, ensure_ascii=False)]
        case ".csv":
            rows = ["modifier,noun", *(pair.replace(" ", ",") for pair in pairs)]
        case _:
            rows = pairs
    with atomic_path(path) as partial:
        partial.write_bytes("".join(f"{row}\n" for row in rows).encode())


def as_pair(entry: object) -> str:
    """Turn "red_bus", "Red,Bus", ["red", "bus"] or a dict of both words into "red bus"."""
    parts = _named_parts(entry) if isinstance(entry, dict) else entry
    parts = parts if isinstance(parts, list) else [parts]
    if all(isinstance(part, str) for part in parts):
        words = _words(" ".join(map(str, parts)))
        if len(words) == 2 and all(map(_LEMMA.fullmatch, words)):
            return " ".join(words)
    raise ValueError(f'{entry!r:.80} is not a modifier and a noun, such as "red bus"')


def _named_parts(entry: dict[str, object]) -> list[object]:
    filled = _COLUMNS.find(title for title, cell in entry.items() if cell)
    cells = {column: entry[titles[0]] for column, titles in filled.items()}
    modifiers = [cells[column] for column in ("modifier", "adjective", "verb") if column in cells]
    return [*modifiers, cells.get("noun")] if modifiers else [cells.get("pair")]


def _words(text: str) -> list[str]:
    return list(filter(None, _BETWEEN_WORDS.split(text.lower())))


def _entries(path: Path) -> Iterator[_Entry]:
    if table_suffix(path) in (*JSON_LINES, *PARQUET):
        rows = read_table(path, _COLUMNS, read_file)
        return (_Entry(row.place, row.fault or row.values) for row in rows)
    text = read_text(path)
    if text.lstrip().startswith(("[", "{")):
        return _json_entries(text, path)
    return _line_entries([line.lstrip("\ufeff").partition("#")[0] for line in lines(text)], path)


def _json_entries(text: str, path: Path) -> Iterator[_Entry]:
    entries = parse_json(text, str(path), object_pairs_hook=unique_keys)
    if isinstance(entries, dict):
        entries = entries.get("heldout_pairs", entries.get("pairs"))
    for number, entry in enumerate(entries if isinstance(entries, list) else [], start=1):
        yield _Entry(f"entry {number}", entry)


def _line_entries(rows: list[str], path: Path) -> Iterator[_Entry]:
    """A pair on each line, or the rows of a table. Lines above a table's header are its title."""
    header = next((index for index, line in enumerate(rows) if _titles(line)), None)
    for number, line in enumerate(rows[:header], start=1):
        words = _words(line)
        if not re.search(r"\w", line) or line.startswith("sep="):
            continue
        if header is None and not (_NEVER_IN_A_PAIR.intersection(words) or words[0] == "object"):
            yield _Entry(f"line {number}", line, is_line=True)
        elif header is None:
            raise PrimError(
                f"{path}, line {number}: {line!r:.80} looks like a header, but does not say which "
                "column is which. Title them modifier and noun."
            )
        elif len(words) == 2:
            raise PrimError(
                f"{path}, line {number}: {line!r:.80} could be a title or a pair. Move it below "
                "the header, or begin it with #."
            )
    if header is not None:
        yield from _table_entries([""] * header + rows[header:], _titles(rows[header]), path)


def _titles(line: str) -> list[str]:
    """The column of each known title, in order, if the line is a header."""
    cells = _BETWEEN_CELLS.split(line) if _BETWEEN_CELLS.search(line) else line.split()
    columns = [column for cell in cells if (column := _COLUMNS.column_titled(cell))]
    if "noun" in columns and not _COLUMNS.missing(columns):
        return columns
    # "pair" is also a noun, so neither "old,pair" nor "My list of pairs" is a header.
    is_apart = len(cells) == 1 or (_BETWEEN_CELLS.search(line) and len(_words(line)) != 2)
    return columns if "pair" in columns and is_apart else []


def _table_entries(rows: list[str], columns: list[str], path: Path) -> Iterator[_Entry]:
    if not _BETWEEN_CELLS.search(next(filter(None, rows))):
        rows = [",".join(line.split()) for line in rows]
    lines_at = {f"line {number}": line for number, line in enumerate(rows, start=1)}
    for row in delimited_table("\n".join(rows), str(path), _COLUMNS):
        line = lines_at[row.place].strip()
        if _titles(line) == columns or not re.search(r"\w", line):
            continue
        if row.fault or line in (*row.values.values(), *row.others.values()):
            # A row typed with another separator still has its words in the header's order.
            yield _Entry(row.place, _words(line)[:: -1 if columns[0] == "noun" else 1])
        else:
            yield _Entry(row.place, row.values)

"""Read and write files of modifier-noun pairs: a pair on each line, a table, or JSON."""

import csv
import json
import re
from collections.abc import Iterator
from pathlib import Path

from primprep.sources.files import lines, parse_json, read_text, unique_keys
from primschema._shared.files import atomic_path
from primschema.errors import PrimError

_MODIFIER_TITLES = ("modifier", "adjective", "adj", "verb", "attribute")
_PAIR_TITLES = ("pair", "heldout_pair")
_DELIMITERS = "\t;|, "
_BETWEEN_WORDS = re.compile("[\\s,;|_\"'\ufeff\u200b\u2018\u2019\u201c\u201d]+")
_LEMMA = re.compile(r"(?=.*[^\W\d])[\w\u0300-\u036f.-]{1,100}")


def read_pair_file(path: Path) -> list[str]:
    text = read_text(path)
    is_json = text.lstrip().startswith(("[", "{"))
    pairs = []
    for place, entry in _json_entries(text, path) if is_json else _line_entries(text, path):
        try:
            pairs.append(as_pair(entry))
        except ValueError as fault:
            message = f"{path}, {place}: {fault}."
            if isinstance(entry, str) and not is_json:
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
    cells = {title.strip().lower(): cell for title, cell in entry.items() if cell}
    modifiers = [cells[title] for title in _MODIFIER_TITLES if title in cells]
    if modifiers:
        return [*modifiers, cells.get("noun")]
    return [cells[title] for title in _PAIR_TITLES if title in cells]


def _words(text: str) -> list[str]:
    return list(filter(None, _BETWEEN_WORDS.split(text.lower())))


def _json_entries(text: str, path: Path) -> Iterator[tuple[str, object]]:
    entries = parse_json(text, str(path), object_pairs_hook=unique_keys)
    if isinstance(entries, dict):
        entries = entries.get("heldout_pairs", entries.get("pairs"))
    for number, entry in enumerate(entries if isinstance(entries, list) else [], start=1):
        yield f"entry {number}", entry


def _line_entries(text: str, path: Path) -> Iterator[tuple[str, object]]:
    """A pair on each line, or the rows of a table. Lines above a table's header are its title."""
    rows = {
        number: content
        for number, line in enumerate(lines(text), start=1)
        if re.search(r"\w", content := line.lstrip("\ufeff").partition("#")[0])
        and not content.startswith("sep=")
    }
    headers = {number: found for number, line in rows.items() if (found := _as_header(line))}
    header = None
    for number, line in rows.items():
        if number in headers:
            header = headers[number]
        elif header or not headers:
            yield f"line {number}", _table_row(line, *header) if header else line
        elif len(_words(line)) == 2:
            raise PrimError(
                f"{path}, line {number}: {line!r:.80} could be a title or a pair. Move it below "
                "the header, or begin it with #."
            )


def _as_header(line: str) -> tuple[str, list[str]] | None:
    """The delimiter and the column titles, if the line is a header."""
    for delimiter in _DELIMITERS:
        titles = [cell.lower().removesuffix("s") for cell in _cells(line, delimiter)]
        if "noun" in titles and not set(titles).isdisjoint(_MODIFIER_TITLES):
            return delimiter, titles
        # "pair" is also a noun, so a line of two words, such as "old,pair", is not a header.
        titled_pair = "heldout_pair" in titles or ("pair" in titles and len(_words(line)) != 2)
        if titled_pair and delimiter != " ":
            return delimiter, titles
    return None


def _table_row(line: str, delimiter: str, titles: list[str]) -> object:
    cells = _cells(line, delimiter)
    if len(cells) > 1 and not any(cells[len(titles) :]):
        return dict(zip(titles, cells, strict=False))
    # A row typed with another delimiter still has its words in the header's order.
    modifier = next((n for n, title in enumerate(titles) if title in _MODIFIER_TITLES), 0)
    return _words(line)[::-1] if "noun" in titles[:modifier] else line


def _cells(line: str, delimiter: str) -> list[str]:
    try:
        row = next(csv.reader([line], delimiter=delimiter, skipinitialspace=True))
    except csv.Error:
        return [line]
    return [cell.strip() for cell in row]

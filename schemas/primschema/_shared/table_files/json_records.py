"""The records of a JSON list or of JSON Lines. The content says which, and not the extension."""

import json
import re
from collections.abc import Callable, Iterable, Iterator
from functools import partial
from typing import Any

from primschema._shared.decoding import lines, parse_json, unique_keys
from primschema._shared.table_files.columns import Columns, MissingColumnError
from primschema._shared.table_files.table import Entry

_DECODER = json.JSONDecoder(object_pairs_hook=unique_keys)
_TWO_RECORDS = re.compile(r"^\ufeff?\{.*\}[ \t]*[\r\n][\s\ufeff]*\{", re.MULTILINE)


def json_entries(text: str, origin: str, columns: Columns, *, by_line: bool) -> Iterator[Entry]:
    """`by_line` says that the file is named as JSON Lines, so that a bad line is only a bad row."""
    entries: Callable[[], Iterator[Entry]]
    if not re.match(r"\s*\[", text) and (by_line or _TWO_RECORDS.search(text)):
        entries = partial(_of_lines, lines(text))
    else:
        document = parse_json(text, origin, object_pairs_hook=unique_keys)
        entries = partial(_of_list, _records(document, columns))
    _require_columns(entries(), origin, columns)
    return entries()


def parse_record(line: str) -> dict[str, Any] | ValueError:
    """The object on a line of JSON Lines, or what is wrong with the line."""
    try:
        return _as_record(_DECODER.decode(line))
    except json.JSONDecodeError as error:
        return ValueError(f"not valid JSON at column {error.colno}: {error.msg}")
    except (ValueError, RecursionError) as error:
        return ValueError(str(error))


def _of_lines(texts: list[str]) -> Iterator[Entry]:
    for number, text in enumerate(texts, start=1):
        # Files joined with `cat` keep their byte-order marks.
        if text := text.lstrip("\ufeff").strip():
            yield f"line {number}", parse_record(text)


def _of_list(records: list[object]) -> Iterator[Entry]:
    return ((f"record {n}", _as_record(record)) for n, record in enumerate(records, start=1))


def _as_record(value: object) -> dict[str, Any] | ValueError:
    return value if isinstance(value, dict) else ValueError("not a JSON object")


def _records(document: object, columns: Columns) -> list[object]:
    """The document's list of records, which may be the only such list in an object."""
    if isinstance(document, dict) and columns.missing(document):
        lists = [v for v in document.values() if v and isinstance(v, list) and type(v[0]) is dict]
        if len(lists) == 1:
            return lists[0]
        if columns.key and any(type(v) is dict and columns.find(v) for v in document.values()):
            return [_with_key(columns, columns.key, *entry) for entry in document.items()]
    return document if isinstance(document, list) else [document]


def _with_key(columns: Columns, column: str, key: str, record: object) -> object:
    if not isinstance(record, dict) or column in columns.find(record):
        return record
    return {columns.named.get(column, columns.titles[column][0]): key, **record}


def _require_columns(entries: Iterable[Entry], origin: str, columns: Columns) -> None:
    """Refuse a file in which no record has the required columns."""
    refusal: MissingColumnError | None = None
    unreadable: MissingColumnError | None = None
    for place, record in entries:
        if isinstance(record, ValueError):
            unreadable = unreadable or MissingColumnError(f"{origin}, {place}: {record}.")
        elif columns.missing(record):
            refusal = refusal or columns.refusal(origin, list(record))
        else:
            return
    if error := refusal or unreadable:
        raise error

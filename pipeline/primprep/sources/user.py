"""A user's own source reader, given as `reader=`. Its records are read as JSON Lines are."""

import json
import os
from collections.abc import Iterator, Mapping
from pathlib import Path

import numpy as np

from primprep.parts.part import Part, Role
from primprep.sources.line_reader import Records
from primschema.errors import UserCodeError

READER = Role("source reader", "primprep.readers")

_END = object()


def user_records(reader: Part, source: Path) -> Records:
    return Records(
        reader.name, source if source.is_dir() else source.parent, _lines(reader, source)
    )


def _lines(reader: Part, source: Path) -> Iterator[str]:
    records, count, last = reader.load("cpu").call(iter, source), 0, ""
    while True:
        try:
            with reader.running():
                record = next(records, _END)
                if record is _END:
                    break
                last = json.dumps(record, default=_as_json)
        except UserCodeError as error:
            place = f"record {count + 1:,} of {source}" + (f", after {last:.1000}" if last else "")
            raise UserCodeError(f"{error}\nIt failed on: {place}") from None
        count += 1
        yield last
    if not count:
        raise UserCodeError(f"{reader} gave no records for {source}.")


def _as_json(value: object) -> object:
    if isinstance(value, os.PathLike):
        return os.fspath(value)
    if isinstance(value, np.ndarray | np.generic):
        return value.tolist()
    if isinstance(value, Mapping):
        return dict(value)
    raise TypeError(f"A record can hold only what JSON can, and not {value!r:.80}")

"""A user's own choices: a table with a true caption and its false ones in each row."""

import re
from collections.abc import Iterator
from pathlib import Path

from primprep.engine.ledger import Ledger
from primprep.sources import line_reader
from primprep.sources.corpus import Corpus, ReadOptions, as_id
from primprep.sources.files.tables import SplitTable
from primprep.sources.labelled import LabelledCollector
from primprep.sources.line_reader import CREDIT, IMAGE_TITLES, LabelledLineReader, Line, Records
from primschema._shared.table_files import Columns, Row, Table

LAYOUT = line_reader.LAYOUT
recognises = line_reader.recognises

_SHARD_NUMBER = re.compile(r"\d{3}")
_FALSE_TITLES = ("negative", "negative_caption", "false_caption", "foil")
_FALSE_COLUMNS = {
    "negatives": (*(f"{title}s" for title in _FALSE_TITLES), *_FALSE_TITLES),
    **{f"negative_{n}": tuple(f"{title}_{n}" for title in _FALSE_TITLES) for n in range(10)},
}


def read(source: Path | Records, ledger: Ledger, options: ReadOptions) -> Corpus:
    return ChoiceLines(LabelledCollector(ledger)).corpus(source, options, "jsonl", CREDIT)


class ChoiceLines(LabelledLineReader):
    """A source that names no split is a test."""

    COLUMNS = Columns(
        {
            "id": ("id",),
            "media_id": ("image_id", "media_id"),
            "image": ("image", *IMAGE_TITLES, "filepath"),
            "caption": ("caption", "true_caption", "positive_caption", "positive", "text"),
            "kind": ("kind", "type", "category"),
            **_FALSE_COLUMNS,
        },
        required=[["caption"], ["negatives", "negative_1"], ["image"]],
        lists=("negatives",),
        key="id",
    )
    FEWEST_KINDS = 2
    """The name of a lone table is not that of a kind."""
    _names_a_split = False

    def corpus(
        self, source: Path | Records, options: ReadOptions, name: str, credit: str
    ) -> Corpus:
        self.read_lines(source, options)
        return self.collector.corpus(name, credit, self.roles())

    def tables(self, source: Path, columns: Columns) -> list[SplitTable]:
        """If no file's name is that of a split, each is that of a kind, as in SugarCrepe."""
        tables = super().tables(source, columns)
        self._names_a_split = any(each.split for each in tables)
        if self._names_a_split or len(tables) < self.FEWEST_KINDS:
            return tables
        return [each._replace(table=_TableOfKind(each.table, each.file.stem)) for each in tables]

    def roles(self) -> dict[str, str]:
        splits = list(super().roles())
        if splits == ["train"] and not self._names_a_split:
            return {"train": "test"}
        return {split: split for split in splits}

    def add(self, line: Line) -> None:
        record = line.record
        self._names_a_split |= "split" in record
        media = self.media(line, "image")
        self.describe_image(media, record)
        cells = [record[column] for column in _FALSE_COLUMNS if record.get(column, "") != ""]
        kind = as_id(record.get("kind"))
        self.collector.add_choice(
            media,
            line.where,
            line.split,
            record.get("caption"),
            [text for cell in cells for text in (cell if isinstance(cell, list) else [cell])],
            raw_id=record.get("id"),
            kind=kind and kind.lower(),  # Or "Swap" and "swap" would be scored apart.
            extra=line.extra,
        )


class _TableOfKind(Table):
    """A table whose rows are of one kind, and of the test split, unless they say otherwise."""

    def __init__(self, table: Table, name: str) -> None:
        self._table, self._name, self.passed_over = table, name, table.passed_over

    def __iter__(self) -> Iterator[Row]:
        for row in self._table:
            row.values.setdefault("split", "test")
            if not _SHARD_NUMBER.search(self._name):
                row.values["kind"] = row.values.get("kind") or self._name
            if (own_id := as_id(row.values.get("id"))) is not None:
                row.values["id"] = f"{self._name}/{own_id}"  # Each file may count from 0.
            yield row

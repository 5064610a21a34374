"""A user's own choices: a table with a true caption and its false ones in each row."""

from pathlib import Path

from primprep.engine.ledger import Ledger
from primprep.sources import line_reader
from primprep.sources.corpus import Corpus, ReadOptions, as_id
from primprep.sources.files.tables import SplitTable, TableFile
from primprep.sources.labelled import LabelledCollector
from primprep.sources.line_reader import CREDIT, IMAGE_TITLES, LabelledLineReader, Line, Records
from primschema._shared.table_files import Columns, Row

LAYOUT = line_reader.LAYOUT
recognises = line_reader.recognises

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
    _files_are_kinds = False

    def corpus(
        self, source: Path | Records, options: ReadOptions, name: str, credit: str
    ) -> Corpus:
        self.read_lines(source, options)
        return self.collector.corpus(name, credit, self.roles())

    def tables(self, source: Path, columns: Columns) -> list[SplitTable]:
        """If no file's name is that of a split, each is that of a kind, as in SugarCrepe."""
        tables = super().tables(source, columns)
        self._files_are_kinds = self.names_kinds(tables)
        return [each._replace(split="test") for each in tables] if self._files_are_kinds else tables

    def names_kinds(self, tables: list[SplitTable]) -> bool:
        return len(tables) > 1 and not any(each.split for each in tables)

    def roles(self) -> dict[str, str]:
        return {split: split for split in super().roles()}

    def add(self, line: Line) -> None:
        record = line.record
        media = self.media(line, "image")
        self.describe_image(media, record)
        cells = [record[column] for column in _FALSE_COLUMNS if record.get(column, "") != ""]
        self.collector.add_choice(
            media,
            line.where,
            line.split,
            record.get("caption"),
            [text for cell in cells for text in (cell if isinstance(cell, list) else [cell])],
            raw_id=record.get("id"),
            kind=as_id(record.get("kind")),
            extra=line.extra,
        )

    def _add_row(self, row: Row, where: str, folder: Path, file: TableFile) -> None:
        if self._files_are_kinds:
            row.values["kind"] = row.values.get("kind") or file.stem
            if (own_id := as_id(row.values.get("id"))) is not None:
                row.values["id"] = f"{file.stem}/{own_id}"  # Each file may count from 0.
        super()._add_row(row, where, folder, file)

    def _split(self, name: object, where: str) -> str:
        split = super()._split(name, where)
        return "test" if name is None else split

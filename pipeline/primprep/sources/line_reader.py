"""What the readers of a user's own tables share: unread keys, and media in several rows."""

import posixpath
import re
from abc import ABC, abstractmethod
from collections.abc import Collection, Iterable
from dataclasses import replace
from pathlib import Path
from typing import Any, ClassVar, NamedTuple

from primprep.sources.collector import Collector
from primprep.sources.corpus import Media, ReadOptions, as_names, as_size, id_fault
from primprep.sources.files.tables import (
    SplitTable,
    TableFile,
    has_json_lines,
    open_tables,
    warn_of_lost_splits,
)
from primprep.sources.labelled import LabelledCollector
from primprep.sources.row_splits import RowSplits
from primschema._shared.console import warn
from primschema._shared.table_files import Columns, Row, Table, parse_record
from primschema._shared.text import printable
from primschema.hashing import digest

LAYOUT = "A table, or a folder of them (JSON Lines, a JSON list, CSV, TSV or Parquet)"
IMAGE_TITLES = (
    *("file_name", "image", "image_name", "image_file", "image_path"),
    *("img", "img_path", "path"),
)
CREDIT = "The builder's own corpus."

# Other layouts have .json and .csv files too, so a source of those is read as tables last of all.
recognises = has_json_lines


class Line(NamedTuple):
    record: dict[str, Any]
    """The row's values under the reader's own column names, without nulls or empty cells."""
    split: str
    folder: Path
    where: str
    extra: dict[str, Any] | None


class Records(NamedTuple):
    """Lines that come from a user's reader, and not from a file."""

    name: str
    folder: Path
    lines: Iterable[str]

    def __str__(self) -> str:
        return self.name

    def table(self, columns: Columns) -> Table:
        records = enumerate(map(parse_record, self.lines), start=1)
        return Table(((f"record {number}", record) for number, record in records), columns)


class LineReader(ABC):
    COLUMNS: ClassVar[Columns]
    """All but the split. The file's name is in the column image or video."""
    NAMED_TESTS: ClassVar[bool] = False
    """Whether the task can have several test splits."""
    BOOKKEEPING: ClassVar[Collection[str]] = ()
    """The layout's own keys, of which there is no need to warn."""

    def __init__(self, collector: Collector) -> None:
        self._collector = collector
        self._options = ReadOptions()
        self._unused_keys: set[str] = set()
        self._splits: set[str] = set()
        self._box_digests: dict[str, str] = {}

    @abstractmethod
    def add(self, line: Line) -> None:
        """Collect a line, or raise a ValueError that says what is wrong with it."""

    @abstractmethod
    def reject(self, where: str, reason: str) -> None: ...

    def tables(self, source: Path, columns: Columns) -> list[SplitTable]:
        """The tables to read. A layout that knows its own files overrides this."""
        return open_tables(source, columns, named_tests=self.NAMED_TESTS)

    def read_lines(self, source: Path | Records, options: ReadOptions) -> None:
        self._options = options
        columns = replace(self.COLUMNS, titles={**self.COLUMNS.titles, "split": ("split",)})
        columns = columns.renamed(options.columns)
        if isinstance(source, Records):
            root = source.folder
            tables = [SplitTable(TableFile(Path(source.name)), None, source.table(columns))]
        else:
            root = source if source.is_dir() else source.parent
            tables = self.tables(source, columns)
        splits, folder = RowSplits(tables, self.NAMED_TESTS), options.images or root
        for each in tables:
            name = source.name if isinstance(source, Records) else each.file.name
            for row in each.table:
                self._add_row(row, f"{name} {row.place}", folder, each, splits)
        splits.check(str(source))
        if isinstance(source, Path):
            warn_of_lost_splits(source, self._splits)
        self._warn_of_unread_keys(str(source), [each.table for each in tables])

    def roles(self) -> dict[str, str]:
        usual = [split for split in ("train", "val", "test") if split in self._splits]
        roles = {split: split for split in (*usual, *sorted(self._splits))}
        if "val" in roles and roles.keys() <= {"train", "val"}:
            roles["val"] = "test"
        return roles

    def claim_file(self, line: Line, key: str, media_id: str) -> None:
        file = line.record.get(key)
        if isinstance(file, dict) and "bytes" in file:
            raise ValueError(f"its {key} is stored in the table; save it as a file, and name that")
        if not isinstance(file, str | None):
            raise ValueError(f"its file is {file!r:.40}, not a name")
        if file:
            self._collector.claim_file(line.folder, file, media_id)

    def describe_image(self, media: Media, record: dict[str, Any]) -> None:
        """Any of an image's lines may give its file, size and boxes, but they must agree."""
        file, boxes = record.get("image") or None, record.get("boxes", [])
        size = as_size(record.get("width"), record.get("height"))
        if not isinstance(boxes, list):
            raise ValueError('"boxes" is not a list')
        given = file, size, digest(boxes) if boxes else None
        known = media.file, media.size, self._box_digests.get(media.id)
        if any(new and old and new != old for new, old in zip(given, known, strict=True)):
            raise ValueError(f"image {media.id} has another file, size or boxes on an earlier line")
        media.file, media.size = media.file or file, media.size or size
        if boxes and media.id not in self._box_digests:
            self._box_digests[media.id] = digest(boxes)
            for number, box in enumerate(boxes, start=1):
                self._collector.add_box(media, media.id, number, *_corners_and_names(box))

    def _add_row(
        self, row: Row, where: str, folder: Path, table: SplitTable, splits: RowSplits
    ) -> None:
        if row.fault:
            return self.reject(where, row.fault)
        record = {key: value for key, value in row.values.items() if value is not None}
        others = {key: value for key, value in row.others.items() if value is not None}
        self._unused_keys.update(others)
        for key in ("image", "video"):
            # Each split's folder may have its own 0001.jpg.
            if table.file.subfolder and record.get(key) and isinstance(record[key], str):
                record[key] = posixpath.join(table.file.subfolder, record[key])
        try:
            _check_size(record)
            split = splits.of(row, table, where)
            self.add(Line(record, split, folder, where, self._options.extra(others, used=())))
        except (ValueError, RecursionError) as error:
            self.reject(where, str(error))
        else:
            self._splits.add(split)

    def _warn_of_unread_keys(self, source: str, tables: list[Table]) -> None:
        rivals = {title: read for table in tables for title, read in table.passed_over.items()}
        for title, read in rivals.items():
            warn(
                f"{source} has both {read!r} and {title!r}, and {title!r} is not read. To read it "
                f"instead, give `columns=` {printable(f'{read}={title}')}."
            )
        unread = self._unused_keys - {*self._options.keep_keys, *rivals, *self.BOOKKEEPING}
        if unread and not self._options.all_keys:
            warn(f"{source} has keys that are not read: {printable(', '.join(sorted(unread)))}")


class LabelledLineReader(LineReader):
    """Reads tables that have a question or a query in each row."""

    NAMED_TESTS = True

    def __init__(self, collector: LabelledCollector) -> None:
        super().__init__(collector)
        self.collector = collector

    def reject(self, where: str, reason: str) -> None:
        self.collector.bad_text(where, reason)

    def media(self, line: Line, file_key: str) -> Media:
        """The line's image or video, whose id is its file's name unless the line gives one."""
        given = line.record.get("media_id", line.record.get(file_key))
        media = self.collector.media(given, line.split, line.folder)
        if media is None:
            raise ValueError(f'it needs "{file_key}_id" or "{file_key}", but {id_fault(given)}')
        self.claim_file(line, file_key, media.id)
        return media


def _check_size(record: dict[str, Any]) -> None:
    """Read as a decimal, a spreadsheet's width of 1.200 would be one pixel."""
    for key in ("width", "height"):
        side = record.get(key)
        if isinstance(side, str) and re.fullmatch(r"\d{1,2}[.,'\s]\d{3}", side):
            raise ValueError(f"its {key} is {side!r}; write it with no mark between the thousands")


def _corners_and_names(box: object) -> tuple[object, tuple[str, ...]]:
    if not isinstance(box, dict) or "box" not in box:
        return box, ()
    names = box.get("names", box.get("name"))
    return box["box"], as_names(*names) if isinstance(names, list) else as_names(names)

"""Find a source's tables and the split of each. No table is passed over in silence."""

from collections.abc import Iterable
from pathlib import Path
from typing import NamedTuple

from primprep.sources.files.split_names import NAMED_TEST, SPLITS, name_splits, split_in
from primprep.sources.files.unpacking import read_file
from primschema._shared.console import warn
from primschema._shared.table_files import (
    JSON_LINES,
    SUFFIXES,
    Columns,
    MissingColumnError,
    Table,
    read_table,
    table_suffix,
)
from primschema._shared.text import printable
from primschema.errors import PrimError

_SUBFOLDERS = ("annotations", "data")
_OTHER_TABLES = (".xlsx", ".xls", ".ods", ".pkl", ".arrow", ".feather", ".bz2", ".xz", ".zst")


class TableFile(NamedTuple):
    path: Path
    subfolder: str = ""
    """The folder of its split, if it has one. The names of its images are relative to that."""

    @property
    def name(self) -> str:
        return f"{self.subfolder}/{self.path.name}" if self.subfolder else self.path.name

    @property
    def stem(self) -> str:
        return self.subfolder.lower() or Path(self.path.name.lower().removesuffix(".gz")).stem


class SplitTable(NamedTuple):
    file: TableFile
    split: str | None
    """From the file's name, as `name_splits` gives it."""
    table: Table


def has_json_lines(source: Path) -> bool:
    paths = _children(source) if source.is_dir() else [source]
    return any(table_suffix(path) in JSON_LINES for path in paths)


def table_files(source: Path) -> list[TableFile]:
    """The files that may be tables, in the order of `SUFFIXES`. None is opened."""
    if not source.is_dir():
        return [TableFile(source)]
    children = _children(source)
    files = [TableFile(path) for path in _tables(children)]
    if not has_json_lines(source) and not any(split_in(file.stem) for file in files):
        below = (path for name in _SUBFOLDERS for path in _children(source / name))
        files += [TableFile(path) for path in _tables(below)]
    for folder in children:
        name = folder.name.lower()
        if name in SPLITS or NAMED_TEST.fullmatch(name):
            paths = _tables(folder.glob("metadata.*"))
            files += [TableFile(path, folder.name) for path in paths]
    return files


def open_tables(source: Path, columns: Columns, *, named_tests: bool = True) -> list[SplitTable]:
    """The source's tables that have these columns. Any other gives a warning, or an error."""
    opened: dict[str, tuple[TableFile, Table]] = {}
    failed: dict[TableFile, PrimError] = {}
    for file in table_files(source):
        if twin := opened.get(file.stem):
            warn(printable(f"{file.path} is not read, as {twin[0].name} has the same name."))
            continue
        try:
            opened[file.stem] = file, read_table(file.path, columns, read_file)
        except PrimError as error:
            failed[file] = error
    read = [file for file, _ in opened.values()]
    if source.is_dir():
        for path in _children(source):
            if path.suffix.lower() in _OTHER_TABLES and split_in(path.stem):
                failed[TableFile(path)] = PrimError(f"{path} is not CSV, JSON or Parquet.")
    # The file most likely to be meant comes first.
    for file in sorted(failed, key=lambda file: not split_in(file.stem)):
        _pass_over(file, failed[file], read)
    splits = name_splits(list(opened), named_tests=named_tests)
    return [
        SplitTable(file, split, table)
        for (file, table), split in zip(opened.values(), splits, strict=True)
    ]


def _pass_over(file: TableFile, error: PrimError, read: list[TableFile]) -> None:
    """Warn of a file that cannot be read. Raise its error if part of the corpus would be lost."""
    split, suffix = split_in(file.stem), table_suffix(file.path)
    # BLIP keeps its test captions a second time, in COCO's form, as NAME_test_gt.json.
    is_companion = any(file.stem.startswith(f"{other.stem}_") for other in read)
    is_stray = (split is None or is_companion) and isinstance(error, MissingColumnError)
    is_like_the_rest = any(table_suffix(other.path) == suffix for other in read)
    lost_split = split and not any(split_in(other.stem) == split for other in read)
    # A test.txt is usually a list of ids, and a test.pkl holds features.
    is_table = suffix in SUFFIXES and suffix != ".txt"
    if not read or (lost_split and is_table) or (is_like_the_rest and not is_stray):
        raise error
    if is_table or lost_split:
        warn(f"{printable(file.name)} is not read. {error}")


def _children(folder: Path) -> list[Path]:
    paths = folder.iterdir() if folder.is_dir() else ()
    # Excel leaves a ~$ file beside each open one.
    return sorted(path for path in paths if not path.name.startswith((".", "~$")))


def _tables(paths: Iterable[Path]) -> list[Path]:
    tables = (path for path in paths if table_suffix(path) in SUFFIXES and path.is_file())
    return sorted(tables, key=lambda path: (SUFFIXES.index(table_suffix(path)), path))

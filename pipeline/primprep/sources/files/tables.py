"""Find a source's tables and the split of each. No table is passed over in silence."""

from collections.abc import Collection, Iterable, Iterator
from pathlib import Path
from typing import NamedTuple

from primprep.sources.files.split_names import NAMED_TEST, beside_split, name_splits, split_in
from primprep.sources.files.unpacking import read_file
from primprep.sources.files.unread_splits import of_other_splits, warn_of_unread_splits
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
_OTHER_FORMATS = (".xlsx", ".xls", ".ods", ".pkl", ".arrow", ".feather")
_PACKED = (".zip", ".bz2", ".xz", ".zst")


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
    folders = [path for path in children if path.is_dir() and path.name not in _SUBFOLDERS]
    if any(_metadata(folder) for folder in folders if split_in(folder.name)):
        # All of them, so that one whose name tells no split is not lost.
        files += [TableFile(path, folder.name) for folder in folders for path in _metadata(folder)]
    return files


def open_tables(source: Path, columns: Columns, *, named_tests: bool = True) -> list[SplitTable]:
    """The source's tables that have these columns. Any other gives a warning, or an error."""
    opened: dict[TableFile, Table] = {}
    failed: dict[TableFile, PrimError] = {}
    for file in table_files(source):
        try:
            table = read_table(file.path, columns, read_file)
        except PrimError as error:
            failed[file] = error
            continue
        if original := _perhaps_a_copy_of(file, opened):
            warn(
                printable(
                    f"{file.path} is not read, as it may be a copy of {original.name}. To read "
                    "both, save them in one format, under different names.",
                    1000,
                )
            )
        else:
            opened[file] = table
    if not opened:
        _refuse_unknown_keys(failed)
    # The file most likely to be meant comes first.
    for file in sorted(failed, key=lambda f: (_format(f) == ".txt", not split_in(f.stem))):
        _pass_over(file, failed[file], list(opened))
    splits = name_splits([file.stem for file in opened], named_tests=named_tests)
    return list(map(SplitTable, opened, splits, opened.values()))


def warn_of_lost_splits(source: Path, splits: Collection[str]) -> None:
    """Warn of the lists and tables that `open_tables` is silent on, if theirs is another split."""
    if source.is_dir():
        named = {file.path for file in table_files(source) if table_suffix(file.path) != ".txt"}
        others = (path for path in _annotations_near(source, splits) if path not in named)
        warn_of_unread_splits(
            source,
            of_other_splits((path.relative_to(source).as_posix() for path in others), splits),
            ' Give each split a CSV, JSON or Parquet table there, or give every row a "split".',
        )


def _refuse_unknown_keys(failed: dict[TableFile, PrimError]) -> None:
    """JSON Lines has no header, so its fault is in the records. Say how many there are."""
    files = [file for file in failed if _format(file) == JSON_LINES[0]]
    if files and all(isinstance(failed[file], MissingColumnError) for file in files):
        lines = (line for file in files for line in read_file(file.path).splitlines())
        count = sum(bool(line.strip()) for line in lines)
        raise MissingColumnError(f"{count:,} of {count:,} records are bad: {failed[files[0]]}")


def _annotations_near(source: Path, splits: Collection[str]) -> Iterator[Path]:
    for folder in (source, *(source / name for name in _SUBFOLDERS)):
        for path in _children(folder):
            unpacked = path.with_suffix("") if path.suffix.lower() in _PACKED else path
            if path.is_dir():
                if of_other_splits([path.name], splits):
                    yield from _tables(_children(path))[:1]
            elif table_suffix(unpacked) in (*SUFFIXES, *_OTHER_FORMATS):
                yield path


def _perhaps_a_copy_of(file: TableFile, read: Collection[TableFile]) -> TableFile | None:
    """People keep a table beside its conversion, so another format must add another split."""
    split = split_in(file.stem)
    for other in read:
        if other.stem == file.stem:
            return other
        its_split = split_in(other.stem)
        if _format(other) == _format(file):
            continue
        # JSON Lines with no split in its name is a whole corpus.
        if its_split is None and _format(other) == JSON_LINES[0]:
            return other
        if its_split == split and not all(map(NAMED_TEST.fullmatch, (file.stem, other.stem))):
            return other
    return None


def _format(file: TableFile) -> str:
    suffix = table_suffix(file.path)
    return "image folder" if file.subfolder else JSON_LINES[0] if suffix in JSON_LINES else suffix


def _pass_over(file: TableFile, error: PrimError, read: list[TableFile]) -> None:
    """Warn of a file that cannot be read. Raise its error if part of the corpus would be lost."""
    split, suffix = split_in(file.stem), table_suffix(file.path)
    # BLIP keeps its test captions a second time, in COCO's form, as NAME_test_gt.json.
    is_companion = any(file.stem.startswith(f"{other.stem}_") for other in read)
    is_stray = (split is None or is_companion) and isinstance(error, MissingColumnError)
    is_like_the_rest = any(table_suffix(other.path) == suffix for other in read)
    # my_test.csv belongs with my_train.json, but test_results.json does not.
    has_sibling = any(
        split_in(other.stem) and beside_split(other.stem) == beside_split(file.stem)
        for other in read
    )
    lost_split = split and has_sibling and all(split_in(other.stem) != split for other in read)
    # A test.txt is usually a list of ids.
    is_table = suffix != ".txt"
    if not read or (lost_split and is_table) or (is_like_the_rest and not is_stray):
        raise error
    if is_table:
        warn(f"{printable(file.name)} is not read. {error}")


def _metadata(image_folder: Path) -> list[Path]:
    return _tables(image_folder.glob("metadata.*"))


def _children(folder: Path) -> list[Path]:
    paths = folder.iterdir() if folder.is_dir() else ()
    # Excel leaves a ~$ file beside each open one.
    return sorted(path for path in paths if not path.name.startswith((".", "~$")))


def _tables(paths: Iterable[Path]) -> list[Path]:
    tables = (path for path in paths if table_suffix(path) in SUFFIXES and path.is_file())
    return sorted(tables, key=lambda path: (SUFFIXES.index(table_suffix(path)), path))

"""QVHighlights: Moment-DETR's lines, in a folder that also has files which are not to be read."""

from pathlib import Path

from primprep.engine.ledger import Ledger
from primprep.sources.corpus import Corpus, ReadOptions
from primprep.sources.files.tables import SplitTable, TableFile, table_files
from primprep.sources.files.unpacking import read_file
from primprep.sources.tvg.queries import QueryReader
from primschema._shared.console import warn
from primschema._shared.table_files import Columns, MissingColumnError, read_table
from primschema._shared.text import printable

LAYOUT = "QVHighlights (highlight_train_release.jsonl and highlight_val_release.jsonl)"

_CREDIT = "QVHighlights (Lei et al. 2021), CC BY-NC-SA 4.0. The videos are their uploaders'."
_TRAIN, _UNLABELLED = "highlight_train_release", "highlight_test_release"
_SPLITS = {
    _TRAIN: "train",
    "highlight_val_release": "val",
    "highlight_test_with_gt": "test",
    _UNLABELLED: "test",
}


def recognises(source: Path) -> bool:
    return source.is_dir() and any(file.stem == _TRAIN for file in table_files(source))


def read(source: Path, ledger: Ledger, options: ReadOptions) -> Corpus:
    reader = _Reader(ledger)
    reader.read_lines(source, options)
    return reader.collector.corpus("qvhighlights", _CREDIT, reader.roles())


class _Reader(QueryReader):
    def tables(self, source: Path, columns: Columns) -> list[SplitTable]:
        files = table_files(source)
        tables: dict[str, SplitTable] = {}
        for stem, split in _SPLITS.items():
            file = next((file for file in files if file.stem == stem), None)
            if file and split not in tables and (table := _labelled(file, split, columns)):
                tables[split] = table
        read = [table.file for table in tables.values()]
        if unread := [file.name for file in files if file not in read]:
            names = printable(", ".join(unread))
            warn(f"These files are not read, as none is a labelled split of QVHighlights: {names}")
        return list(tables.values())


def _labelled(file: TableFile, split: str, columns: Columns) -> SplitTable | None:
    try:
        return SplitTable(file, split, read_table(file.path, columns, read_file))
    except MissingColumnError:
        if file.stem == _UNLABELLED:
            return None
        raise

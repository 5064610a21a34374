"""Decide the split of each row of a user's tables, from its own column or from its file's name."""

from collections import defaultdict

from primprep.sources.files.split_names import NAMED_TEST, SPLITS
from primprep.sources.files.tables import SplitTable
from primschema._shared.console import warn
from primschema._shared.table_files import Row
from primschema._shared.text import printable
from primschema.errors import PrimError


class RowSplits:
    def __init__(self, tables: list[SplitTable], named_tests: bool) -> None:
        """`named_tests` says whether the task can have several test splits."""
        self._tables, self._named_tests = tables, named_tests
        tests = {each.split for each in tables if self._is_a_test(each.split)}
        self._tests_to_keep_apart = tests if len(tests) > 1 else set()
        self._found: defaultdict[str, set[str]] = defaultdict(set)
        self._with_split = self._without_split = ""

    def of(self, row: Row, table: SplitTable, where: str) -> str:
        """Raises a ValueError if the row names a split that the task cannot have."""
        name = row.values.get("split")
        if name is None:
            name = self._of_file(table) or _of_image_folder(row, table)
        if name is None:
            self._without_split = self._without_split or where
            return "train"
        if not (split := self._named(str(name).strip().lower())):
            tests = ", test, closure, test_NAME or novel_NAME" if self._named_tests else " or test"
            raise ValueError(f'"split" is {name!r:.40}, not train, val{tests}')
        if split == "test" and table.split in self._tests_to_keep_apart:
            split = table.split or split
        self._with_split = self._with_split or where
        self._found[table.file.name].add(split)
        return split

    def check(self, source: str) -> None:
        """Call it after the last row."""
        if self._with_split and self._without_split:
            raise PrimError(
                f'{self._without_split} has no "split", but {self._with_split} has one. '
                "Give every row a split, in a column or in its file's name, or give none."
            )
        are_shards = all(each.file.stem.isdecimal() for each in self._tables)
        if len(self._tables) > 1 and self._without_split and not are_shards:
            warn(f"No file or line of {source} names a split, so they are pooled and divided anew.")
        for table in self._tables:
            self._warn_of_doubts(table)

    def _warn_of_doubts(self, table: SplitTable) -> None:
        name, found = printable(table.file.name), self._found[table.file.name]
        parts = [each.file.name for each in self._tables if each.split in found]
        if table.split and found and table.split not in found:
            warn(
                f'{name} is named for {table.split}, but its "split" column, which is followed, '
                f"says {', '.join(sorted(found))}. Correct or remove the column if that is wrong."
            )
        elif parts and not table.split:
            warn(
                f"{name} is added to {printable(', '.join(parts))}. If it has the same rows, they "
                "count twice: move it out of the folder."
            )

    def _named(self, name: str) -> str | None:
        return name if self._named_tests and NAMED_TEST.fullmatch(name) else SPLITS.get(name)

    def _is_a_test(self, name: str | None) -> bool:
        return self._named(name or "") not in (None, "train", "val")

    def _of_file(self, own: SplitTable) -> str | None:
        """Refuse a file whose split the task cannot keep apart from another file's."""
        if own.split is None or self._named(own.split):
            return own.split
        kind = own.split.partition("_")[0]
        names = [each.file.name for each in self._tables if (each.split or "").startswith(kind)]
        rename = ", or name the others test_NAME" if self._named_tests else ""
        raise PrimError(
            f"{printable(', '.join(names))} would be separate {kind} splits, which this task "
            f"cannot have. Join the files, or keep only one in the folder{rename}."
        )


def _of_image_folder(row: Row, table: SplitTable) -> str | None:
    """In a Hugging Face image folder, one metadata file may serve the folders of all splits."""
    folder, slash, _ = str(row.values.get("image") or row.values.get("video")).partition("/")
    return SPLITS.get(folder.lower()) if slash and table.file.stem == "metadata" else None

"""The columns that a reader looks for in a table, and the titles that they may have."""

import re
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Self

from primschema._shared.text import printable
from primschema.errors import PrimError

_BETWEEN_WORDS = re.compile(r"(?<=\w)[\s_-]+")


class MissingColumnError(PrimError):
    """A file can be read, but it is not the kind of table that was looked for."""


@dataclass(frozen=True)
class Columns:
    titles: Mapping[str, Sequence[str]]
    """The titles that each column may have. If a row has several, the first listed is read."""
    required: Sequence[Sequence[str]]
    """A table has at least one column of each group. This is also how its header is found."""
    lists: Collection[str] = ()
    """The columns in which a CSV cell such as `[1, 2]` is a list."""
    numbers: Collection[str] = ()
    """The columns in which a CSV cell may have a decimal comma."""
    ids: Collection[str] = ()
    """The columns in which a CSV cell of 42.0 is the id 42."""
    only_if_named: Collection[str] = ()
    """The columns that are read only if the user gives their titles."""
    remedy: str = "Rename the column, or name it with `columns=`, as in {column}=TITLE."
    """Ends the message about a missing column."""
    named: Mapping[str, str] = field(default_factory=dict)
    """The titles that the user gave."""
    key: str | None = None
    """The column that the keys fill, if a JSON file is an object of records and not a list."""

    def renamed(self, names: Iterable[str]) -> Self:
        """Apply the `columns=` setting, whose entries are COLUMN=TITLE."""
        named: dict[str, str] = {}
        for entry in names:
            name, _, title = entry.partition("=")
            column = name if name in self.only_if_named else self.column_titled(name)
            if column is None:
                known = ", ".join(titles[0] for titles in self.titles.values())
                raise PrimError(f"`columns=` names {name!r:.40}, which is not one of {known}.")
            if column in named or _folded(title) in map(_folded, named.values()):
                raise PrimError(f"`columns=` has {entry!r:.80}, but names one of the two already.")
            named[column] = title.strip()
        return replace(self, named=named, required=[*self.required, *([key] for key in named)])

    @property
    def by_position(self) -> bool:
        """Whether the user gave positions, which says that the table has no header."""
        return bool(self.named) and all(map(str.isdecimal, self.named.values()))

    def column_titled(self, title: str) -> str | None:
        return self._ranks.get(_folded(title), (None, 0))[0]

    def find(self, titles: Iterable[str]) -> dict[str, list[str]]:
        """The titles that each column has among these, with the one to read first."""
        found: dict[str, list[str]] = {}
        known = (title for title in titles if self.column_titled(title))
        for title in sorted(known, key=self._preference):
            found.setdefault(self._ranks[_folded(title)][0], []).append(title)
        return found

    def missing(self, titles: Iterable[str]) -> Sequence[str]:
        """The first required group that has no column among these titles, if there is one."""
        found = self.find(titles).keys()
        return next((group for group in self.required if found.isdisjoint(group)), ())

    def refusal(self, origin: str, titles: Sequence[str]) -> MissingColumnError:
        """The error for a table that has these titles, and lacks a required column."""
        group = self.missing(titles)
        wanted = [title for column in group for title in self._accepted[column][:3]]
        has = printable(", ".join(titles), 200) or "nothing"
        return MissingColumnError(
            f"{origin} has no column titled {' or '.join(wanted)} (it has: {has}). "
            + self.remedy.format(column=self.titles[group[0]][0])
        )

    def _preference(self, title: str) -> tuple[str, bool, int]:
        """A listed title goes first: image is read before filename, though not file_name."""
        column, rank = self._ranks[_folded(title)]
        spelling = _BETWEEN_WORDS.sub("_", title.lstrip("\ufeff").strip().casefold())
        return column, spelling not in self._accepted[column], rank

    @cached_property
    def _accepted(self) -> dict[str, Sequence[str]]:
        left_out = {*self.named, *self.only_if_named}
        others = {column: self.titles[column] for column in self.titles if column not in left_out}
        # The user's titles come last, so that they win.
        return others | {column: [title] for column, title in self.named.items()}

    @cached_property
    def _ranks(self) -> dict[str, tuple[str, int]]:
        return {
            _folded(title): (column, rank)
            for column, titles in self._accepted.items()
            for rank, title in reversed(list(enumerate(titles)))
        }


def _folded(title: str) -> str:
    """The form that image_id, Image ID and imageId share."""
    return _BETWEEN_WORDS.sub("", title.lstrip("\ufeff").strip().casefold())

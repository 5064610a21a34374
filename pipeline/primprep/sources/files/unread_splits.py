"""Name the files that seem to hold a split which was not read."""

import re
from collections.abc import Collection, Iterable
from pathlib import Path

from primprep.sources.files.split_names import split_in
from primschema._shared.console import warn
from primschema._shared.text import printable

_BEFORE_A_CAPITAL = re.compile(r"(?<=[a-z])(?=[A-Z])")
_NAMES_SHOWN = 6


def of_other_splits(names: Iterable[str], splits: Collection[str]) -> list[str]:
    """The names, such as val.txt or Flickr.testImages.txt, that mention any other split."""
    known = {None, *splits, *map(split_in, splits)}
    return [name for name in names if _split_of(name) not in known]


def warn_of_unread_splits(root: Path, names: list[str], remedy: str = "") -> None:
    if names:
        shown = printable(", ".join(names[:_NAMES_SHOWN]))
        warn(f"These files in {root} seem to hold splits, but are not read: {shown}.{remedy}")


def _split_of(name: str) -> str | None:
    """A folder's name outweighs that of a file in it."""
    parts = _BEFORE_A_CAPITAL.sub("_", name.removesuffix(Path(name).suffix)).split("/")
    return next(filter(None, map(split_in, parts)), None)

"""The type of the `columns=` setting, which names the columns of a user's table."""

import re
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Annotated

from pydantic import BeforeValidator


def _as_entries(given: object) -> object:
    """Take a mapping, or COLUMN=TITLE entries, several of which may be joined by commas."""
    if isinstance(given, Mapping):
        return [f"{column}={title}" for column, title in given.items()]
    texts = [given] if isinstance(given, str) else given
    if not isinstance(texts, list | tuple):
        return given
    entries = [entry for text in texts for entry in re.split(r",\s*(?=\w+=)", str(text))]
    if not all(re.fullmatch(r"[^=]+=.*\S.*", entry) for entry in entries):
        raise ValueError("each entry is COLUMN=TITLE, such as image=photo")
    return entries


if TYPE_CHECKING:
    from primschema._shared.settings import Converted

    ColumnsSetting = Converted[Mapping[str, str | int] | Sequence[str], list[str]]
else:
    ColumnsSetting = Annotated[list[str], BeforeValidator(_as_entries)]

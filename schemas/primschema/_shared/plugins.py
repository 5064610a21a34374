"""Find what users add from outside: by `module:name`, by entry point, or in a registry."""

import pkgutil
import sys
from collections.abc import Mapping
from pathlib import Path
from typing import Any, Generic, TypeVar

from primschema._shared.suggestions import suggestion
from primschema.errors import PrimError

Entry = TypeVar("Entry")


def import_object(reference: str) -> Any:
    """The object that `module:name` names. The module may also lie in the current folder."""
    if (folder := str(Path.cwd())) not in sys.path:
        sys.path.append(folder)
    try:
        return pkgutil.resolve_name(reference)
    except (ImportError, AttributeError, ValueError) as error:
        raise PrimError(
            f"{reference} cannot be imported: {error}. Its module must be installed, or lie in "
            "the current folder."
        ) from error


def installed_references(group: str) -> dict[str, str]:
    """The `module:name` of each entry point in a group, by the entry point's name."""
    from importlib.metadata import entry_points  # Slow to import, and seldom needed.

    return {point.name: point.value for point in entry_points(group=group)}


class Registry(Generic[Entry]):
    """Objects of one kind by name: our own, those that are registered, and entry points.

    `builtin` maps names to `module:name`, so that an entry is imported only when it is used.
    """

    def __init__(self, kind: str, group: str, builtin: Mapping[str, str]) -> None:
        self._kind = kind
        self._group = group
        self._builtin = builtin
        self._registered: dict[str, Entry] = {}

    def register(self, name: str, entry: Entry) -> None:
        """Add an entry. Registering a name again replaces it, as when a cell is run twice."""
        if name in self._builtin:
            raise PrimError(f"The {self._kind} {name!r} is built in. Choose another name.")
        self._registered[name] = entry

    def names(self) -> list[str]:
        return list({**self._builtin, **self._registered, **installed_references(self._group)})

    def __contains__(self, name: str) -> bool:
        return name in self._builtin or name in self.names()

    def __getitem__(self, name: str) -> Entry:
        if name in self._registered:
            return self._registered[name]
        entry: Entry
        if name in self._builtin:
            entry = pkgutil.resolve_name(self._builtin[name])
        elif reference := installed_references(self._group).get(name):
            entry = import_object(reference)
        else:
            known = self.names()
            raise PrimError(
                f"There is no {self._kind} {name!r}.{suggestion(name, known)} Choose from "
                f"{', '.join(known)}, or register your own first."
            )
        return entry

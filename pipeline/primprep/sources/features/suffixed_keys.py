"""A flat file with several arrays for each id, named like 42_features and 42_boxes."""

from collections.abc import Collection

from primprep.sources.features.arrays import Array
from primprep.sources.features.members import NAMES, Members

# An id can easily end in _x.
_SUFFIXES = [mark + name for name in NAMES["features"] if name != "x" for mark in "_-."]


def prefixes(names: Collection[str]) -> list[str]:
    """Each entry's id and the mark after it, such as "42_", if the names are in this layout."""
    suffix = max(_SUFFIXES, key=lambda end: (sum(name.endswith(end) for name in names), len(end)))
    mark, array = suffix[0], suffix[1:]
    found = {name.removesuffix(array) for name in names if name.endswith(suffix)}
    claimed = sum(
        any(name[: at + 1] in found for at, letter in enumerate(name) if letter == mark)
        for name in names
    )
    return sorted(found) if 2 * claimed > len(names) else []


class PrefixedMembers:
    """One entry's arrays, by their suffixes. Those of no known role are left out."""

    def __init__(self, members: Members, prefix: str) -> None:
        self._members, self._prefix = members, prefix
        known = (name for names in NAMES.values() for name in names)
        self.names = [name for name in known if prefix + name in members.names]

    def shape(self, name: str) -> tuple[int, ...]:
        return self._members.shape(self._prefix + name)

    def read(self, name: str, row: int | None = None) -> Array:
        return self._members.read(self._prefix + name, row)

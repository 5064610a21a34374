"""Files that hold the features of many images or videos.

There are three layouts: an entry for each id, arrays whose names begin with their id, or stacked
[N, rows, width] arrays with a list of ids.
"""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import NamedTuple, Protocol

from primprep.sources.corpus import as_id
from primprep.sources.features.arrays import FeatureFault, Imported, checked
from primprep.sources.features.files import FeatureFile, digest_files, kept_open, release
from primprep.sources.features.members import (
    NAMES,
    AmbiguousLayout,
    Members,
    features_name,
    named,
    read_entry,
)
from primprep.sources.features.store import FeatureRef, Index
from primprep.sources.features.suffixed_keys import PrefixedMembers, prefixes
from primschema.errors import PrimError
from primschema.hashing import digest


class Container(Members, Protocol):
    def group(self, name: str) -> Members | None:
        """The arrays below a name, or None if it names an array."""

    def close(self) -> None: ...


class _Prefix(NamedTuple):
    text: str


Opener = Callable[[Path], Container]
# An entry's name, its row in the stacks, or how the names of its arrays begin.
_Place = str | int | _Prefix


def index(opener: Opener, files: list[FeatureFile]) -> Index:
    # Check the layout first, because digesting gigabytes is slow.
    places = {file: _places(opener, file) for file in files}
    digests = digest_files(files)
    refs = [
        FeatureRef(key, digest([digests[file], place]), file, partial(_load, opener, place))
        for file in files
        for key, place in places[file]
    ]
    return Index(refs, digests)


@contextmanager
def faults_are_fatal(
    path: Path, remedy: str = "Save it in one of the layouts of docs/sources.md."
) -> Iterator[None]:
    """Make a `FeatureFault` in the block stop the import, instead of dropping one entry."""
    try:
        yield
    except FeatureFault as fault:
        raise PrimError(f"{path} cannot be imported: {fault}. {remedy}") from None


@contextmanager
def ignoring_damage() -> Iterator[None]:
    """Ignore any `FeatureFault` in the block, except an ambiguous layout.

    The first entry is read to check the layout. If it is only damaged, it is dropped later.
    """
    try:
        yield
    except FeatureFault as fault:
        if isinstance(fault, AmbiguousLayout):
            raise


def _places(opener: Opener, file: FeatureFile) -> list[tuple[str, _Place]]:
    try:
        with faults_are_fatal(file.path), kept_open(file, opener) as container:
            if ids := named("ids", container.names):
                return [(key, row) for row, key in enumerate(_stacked_ids(container, ids))]
            if stack := named("features", container.names):
                raise AmbiguousLayout(f'it has "{stack}", but no "ids" to name its rows')
            if starts := prefixes(container.names):
                features_name(PrefixedMembers(container, starts[0]).names)
                return [(start[:-1], _Prefix(start)) for start in starts]
            names = sorted(container.names)
            with ignoring_damage():
                if names and (group := container.group(names[0])):
                    features_name(group.names)
            return [(name, name) for name in names]
    finally:
        release(file)


def _stacked_ids(container: Container, name: str) -> list[str]:
    stack = features_name(container.names)
    ids, shape = container.read(name), container.shape(stack)
    if ids.ndim != 1 or len(shape) != 3:
        raise FeatureFault(
            f"{name} and {stack} have shapes {ids.shape} and {shape}, not [N] and [N, rows, width]"
        )
    for other in filter(None, [stack, *(named(role, container.names) for role in NAMES)]):
        if container.shape(other)[:1] != ids.shape:
            raise FeatureFault(f"{other} has shape {container.shape(other)} for {len(ids)} ids")
    # In float32 or float16, large ids are rounded and can collide.
    if ids.dtype.kind == "f" and ids.itemsize < 8:
        raise FeatureFault(f"{name} is {ids.dtype}, which cannot hold ids exactly")
    return [_as_key(value, name) for value in ids.tolist()]


def _as_key(value: object, name: str) -> str:
    key = as_id(value.decode(errors="surrogateescape") if isinstance(value, bytes) else value)
    if key is None:
        raise FeatureFault(f"{name} holds {value!r:.40}, which is not an id")
    return key


def _load(opener: Opener, place: _Place, file: FeatureFile) -> Imported:
    with kept_open(file, opener) as container:
        if isinstance(place, int):
            return read_entry(container, place)
        if isinstance(place, _Prefix):
            return read_entry(PrefixedMembers(container, place.text))
        group = container.group(place)
        return read_entry(group) if group else checked(container.read(place))

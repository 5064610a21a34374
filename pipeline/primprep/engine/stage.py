"""A stage: a pure function from input rows to as many output rows, and how it is partitioned."""

import inspect
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property, partial
from typing import Any, Generic, TypeVar

import pyarrow as pa

from primprep.engine.backend import Backend
from primschema._shared.code.sources import Definition, digest_sources
from primschema.hashing import draw

Row = TypeVar("Row")
# The packages in which a stage's code is followed.
_STAGE_CODE = ("primprep", "primschema._shared.pretrained")


@dataclass(frozen=True)
class Stage(Generic[Row]):
    """A step whose results are cached by its fingerprint and by the identity of each row."""

    name: str
    version: int
    """Raise it when the output changes through code that the fingerprint does not reach."""
    compute: Callable[[list[Row], Any], pa.Table]
    """Runs on a worker, with the loaded model or None. Rows must not affect each other."""
    identify: Callable[[Row], str]
    """A key for everything in a row that affects its result. It must not contain a path."""
    partition_size: int
    backend: Backend[Any] | None = None
    libraries: Mapping[str, str] | None = None
    run_inline: bool = False
    """Run in the calling process. For stages too quick to be worth starting workers."""
    cut_by: Callable[[Row], str] | None = None
    """Decides where partitions end, in place of `identify`. Stages that share it are cut alike."""

    @cached_property
    def fingerprint(self) -> dict[str, Any]:
        """The code, settings, versions and weights that go into the cache key."""
        functions = [self.compute, self.backend.load] if self.backend else [self.compute]
        definitions = [each for function in functions for each in _definitions(function)]
        fingerprint: dict[str, Any] = {
            "stage version": self.version,
            "code": digest_sources(definitions, _STAGE_CODE).digest,
            "libraries": self.libraries,
        }
        if self.backend:
            # A record's `code_sha256` changes with comments too. "code" takes its place here.
            ignored: Any = {"caveats": True, "options": {"code_sha256"}}
            fingerprint["model"] = self.backend.record.model_dump(exclude=ignored)
        return fingerprint


def _definitions(function: Any) -> Iterator[Definition]:
    """Where a function is defined. Of a partial's arguments, only code counts, and no path."""
    if isinstance(function, partial):
        for each in (function.func, *filter(_is_code, function.args)):
            yield from _definitions(each)
    else:
        yield Definition(function.__module__, function.__qualname__.partition(".")[0])


def _is_code(value: object) -> bool:
    return inspect.isfunction(value) or inspect.isclass(value)


def partition(
    keys: Iterable[str], size: int, cut_by: Callable[[str], str] = str
) -> Iterator[list[str]]:
    """Cut keys into runs of about `size`, and never over twice that.

    The cuts depend on the keys' hashes, so adding or removing a row changes the partitions near it
    and leaves the rest cached. Cutting every `size` rows would shift them all.
    """
    least = max(size // 2, 1)
    run: list[str] = []
    for key in keys:
        run.append(key)
        if len(run) >= 2 * size or (len(run) >= least and draw(0, cut_by(key)) % least == 0):
            yield run
            run = []
    if run:
        yield run

"""A stage: a pure function from input rows to as many output rows, and how it is partitioned."""

from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass
from typing import Any, Generic, TypeVar

import pyarrow as pa

from primprep.engine.backend import Backend
from primschema.hashing import draw

Row = TypeVar("Row")


@dataclass(frozen=True)
class Stage(Generic[Row]):
    name: str
    version: int
    """Raise it whenever `compute` changes its output."""
    compute: Callable[[list[Row], Any], pa.Table]
    """Runs on a worker, with the loaded model or None. A row's output ignores the other rows."""
    identify: Callable[[Row], str]
    """All of a row that decides its output, so never a path. Equal rows are computed once."""
    partition_size: int
    backend: Backend[Any] | None = None
    libraries: Mapping[str, str] | None = None
    run_inline: bool = False
    """Run in the calling process. For stages too quick to be worth starting workers."""

    @property
    def fingerprint(self) -> dict[str, Any]:
        """The settings, versions and weights that go into the cache key."""
        fingerprint: dict[str, Any] = {"stage version": self.version, "libraries": self.libraries}
        if self.backend:
            fingerprint["model"] = self.backend.record.model_dump(exclude={"caveats"})
        return fingerprint


def partition(keys: Iterable[str], size: int) -> Iterator[list[str]]:
    """Cut keys into runs of about `size`, and never over twice that.

    The keys themselves choose the cuts, so adding or removing a row changes the partitions near it
    and leaves the rest cached. Cutting every `size` rows would shift them all.
    """
    least = max(size // 2, 1)
    run: list[str] = []
    for key in keys:
        run.append(key)
        if len(run) >= 2 * size or (len(run) >= least and draw(0, key) % least == 0):
            yield run
            run = []
    if run:
        yield run

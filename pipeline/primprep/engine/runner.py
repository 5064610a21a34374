"""Run a stage: reuse the partitions that the cache holds, and send the rest to the cluster."""

import time
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import TypeVar

from primprep.engine.cache import StageCache, is_intact
from primprep.engine.cluster import Cluster
from primprep.engine.remote_call import SAME_PATHS
from primprep.engine.results import Address, Results
from primprep.engine.stage import Row, Stage, partition
from primprep.engine.worker import run_partition
from primschema._shared.console import progress, say
from primschema._shared.files import appears, refuse_url
from primschema.errors import PrimError

Key = TypeVar("Key")


@dataclass(frozen=True)
class StageReport:
    """How much of a stage was reused, how much was computed, and why."""

    stage: str
    rows: int
    reused_partitions: int
    computed_partitions: int
    reason: str | None
    model_loads: int
    seconds: float

    def __str__(self) -> str:
        rows = "1 row" if self.rows == 1 else f"{self.rows:,} rows"
        if not self.computed_partitions:
            return f"{self.stage}: reused, {rows}"
        total = self.computed_partitions + self.reused_partitions
        return (
            f"{self.stage}: ran {self.computed_partitions:,} of {total:,} partitions "
            f"({self.reason}), {rows}, {self.seconds:.1f} s"
        )


class Engine:
    """Runs stages through the cache, and keeps a report of each."""

    def __init__(self, cluster: Cluster, cache: Path) -> None:
        refuse_url(cache, "`cache=`")
        self.cluster = cluster
        self.cache = cache.resolve()
        self.reports: list[StageReport] = []
        self._locks: list[object] = []

    def run(self, stage: Stage[Row], rows: Iterable[Row]) -> Results[Row]:
        """Compute the rows that are not cached yet, and return the results of all of them.

        Give `rows` in the same order in every build, or little will be reused.
        """
        started = time.monotonic()
        distinct = {stage.identify(row): row for row in rows}
        cache = StageCache(self.cache, stage.name, stage.fingerprint)
        lock = cache.lock()
        self._locks.append(lock)
        partitions = _partitions(stage, distinct, cache)
        absent = [(entry, keys) for entry, keys in partitions if not is_intact(entry)]

        reason, loads = None, 0
        if absent:
            reason = cache.explain_miss([entry for entry, _ in absent])
            cache.prepare()
            loads = self._compute(stage, distinct, absent)
        cache.mark_used([entry for entry, _ in partitions])

        report = StageReport(
            stage=stage.name,
            rows=len(distinct),
            reused_partitions=len(partitions) - len(absent),
            computed_partitions=len(absent),
            reason=reason,
            model_loads=loads,
            seconds=round(time.monotonic() - started, 2),
        )
        self.reports.append(report)
        say(str(report))
        return Results(stage, partitions, lock)

    def run_keyed(self, stage: Stage[Row], rows: Mapping[Key, Row]) -> dict[Key, Address]:
        """Like `run`, but return the address of each row's result under that row's key."""
        results = self.run(stage, rows.values())
        return {key: results.address(row) for key, row in rows.items()}

    def count_cached(self, stage: Stage[Row], rows: Iterable[Row]) -> tuple[int, int]:
        """Count the distinct rows that are cached, and all of them. Nothing is run or written."""
        distinct = dict.fromkeys(map(stage.identify, rows))
        partitions = _partitions(
            stage, distinct, StageCache(self.cache, stage.name, stage.fingerprint)
        )
        return sum(len(keys) for entry, keys in partitions if is_intact(entry)), len(distinct)

    def _compute(
        self, stage: Stage[Row], rows: dict[str, Row], partitions: list[tuple[Path, list[str]]]
    ) -> int:
        """Fill these cache entries, and return how often a model was loaded."""
        gpu = bool(stage.backend and stage.backend.uses_gpu and self.cluster.gpu_count)
        calls = (
            (stage, [rows[key] for key in keys], "cuda" if gpu else "cpu", entry)
            for entry, keys in partitions
        )
        shared = bool(stage.backend and stage.backend.shares_gpu)
        loads = 0
        with progress(stage.name, sum(len(keys) for _, keys in partitions)) as advance:
            finished = self.cluster.map(run_partition, calls, gpu, stage.run_inline, shared)
            for position, loaded in finished:
                entry, keys = partitions[position]
                if not appears(entry):
                    raise PrimError(f"A worker wrote {entry}, which is not here. {SAME_PATHS}")
                loads += loaded
                advance(len(keys))
        return loads


def _partitions(
    stage: Stage[Row], keys: Iterable[str], cache: StageCache
) -> list[tuple[Path, list[str]]]:
    return [(cache.entry(run), run) for run in partition(keys, stage.partition_size)]

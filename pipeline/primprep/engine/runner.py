"""Run a stage: reuse the partitions that the cache holds, and send the rest to the cluster."""

import time
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Generic, TypeVar

from primprep.engine.backend import Backend
from primprep.engine.cache import StageCache, is_intact
from primprep.engine.cluster import Cluster
from primprep.engine.remote_call import SAME_PATHS
from primprep.engine.results import Address, Results
from primprep.engine.stage import Row, Stage, partition
from primprep.engine.worker import JointCompute, run_partition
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


class _Job(Generic[Row]):
    """A stage's rows, and which of their partitions the cache lacks."""

    def __init__(self, stage: Stage[Row], rows: Iterable[Row], root: Path) -> None:
        self.started = time.monotonic()
        self.stage = stage
        self.rows = {stage.identify(row): row for row in rows}
        self.cache = StageCache(root, stage.name, stage.fingerprint)
        self.lock = self.cache.lock()
        self.partitions = _partitions(stage, self.rows, self.cache)
        self.absent = {entry: keys for entry, keys in self.partitions if not is_intact(entry)}
        self.to_compute = len(self.absent)
        self.reason: str | None = None
        self.model_loads = 0
        if self.absent:
            self.reason = self.cache.explain_miss(list(self.absent))
            self.cache.prepare()

    def absent_rows(self, entry: Path) -> list[Row]:
        return [self.rows[key] for key in self.absent[entry]]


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
        return self._finish(self._start(stage, rows))

    def run_together(
        self, stages: tuple[Stage[Row], Stage[Row]], both: JointCompute[Row], rows: Iterable[Row]
    ) -> list[Results[Row]]:
        """Run two stages with models, using `both` for the partitions that both of them lack.

        `both` must give what the stages give alone, since each keeps its own cache entries. The
        stages need the same `cut_by` and `partition_size` to have partitions in common.
        """
        rows = list(rows)
        if len({self.runs_on_gpu(stage.backend) for stage in stages}) > 1:
            return [self.run(stage, rows) for stage in stages]
        first, second = (self._start(stage, rows) for stage in stages)
        lacking = {tuple(keys): entry for entry, keys in second.absent.items()}
        pairs = [
            (entry, other)
            for entry in first.absent
            if (
                other := lacking.pop(tuple(map(stages[1].identify, first.absent_rows(entry))), None)
            )
        ]
        self._compute([first, second], pairs, both)
        return [self._finish(first), self._finish(second)]

    def runs_on_gpu(self, backend: Backend[Any] | None) -> bool:
        return bool(backend and backend.uses_gpu and self.cluster.gpu_count)

    def run_keyed(self, stage: Stage[Row], rows: Mapping[Key, Row]) -> dict[Key, Address]:
        """Like `run`, but return the address of each row's result under that row's key."""
        results = self.run(stage, rows.values())
        return {key: results.address(row) for key, row in rows.items()}

    def count_cached(self, stage: Stage[Row], rows: Iterable[Row]) -> tuple[int, int]:
        """Count the distinct rows that are cached, and all of them. Nothing is run or written."""
        distinct = {stage.identify(row): row for row in rows}
        partitions = _partitions(
            stage, distinct, StageCache(self.cache, stage.name, stage.fingerprint)
        )
        return sum(len(keys) for entry, keys in partitions if is_intact(entry)), len(distinct)

    def _start(self, stage: Stage[Row], rows: Iterable[Row]) -> _Job[Row]:
        job = _Job(stage, rows, self.cache)
        self._locks.append(job.lock)
        return job

    def _finish(self, job: _Job[Row]) -> Results[Row]:
        self._compute([job], [(entry,) for entry in job.absent])
        job.cache.mark_used([entry for entry, _ in job.partitions])
        report = StageReport(
            stage=job.stage.name,
            rows=len(job.rows),
            reused_partitions=len(job.partitions) - job.to_compute,
            computed_partitions=job.to_compute,
            reason=job.reason,
            model_loads=job.model_loads,
            seconds=round(time.monotonic() - job.started, 2),
        )
        self.reports.append(report)
        say(str(report))
        return Results(job.stage, job.partitions, job.lock)

    def _compute(
        self,
        jobs: list[_Job[Row]],
        partitions: Sequence[tuple[Path, ...]],
        joint: JointCompute[Row] | None = None,
    ) -> None:
        """Fill these partitions, each of which is given as a cache entry for each job."""
        if not partitions:
            return
        first, stages = jobs[0], [job.stage for job in jobs]
        gpu = self.runs_on_gpu(first.stage.backend)
        shared = all(stage.backend and stage.backend.shares_gpu for stage in stages)
        calls = (
            (stages, joint, first.absent_rows(entries[0]), "cuda" if gpu else "cpu", *entries)
            for entries in partitions
        )
        sizes = [len(first.absent[entries[0]]) for entries in partitions]
        with progress(", ".join(stage.name for stage in stages), sum(sizes)) as advance:
            finished = self.cluster.map(run_partition, calls, gpu, first.stage.run_inline, shared)
            for position, loads in finished:
                for job, entry, loaded in zip(jobs, partitions[position], loads, strict=True):
                    if not appears(entry):
                        raise PrimError(f"A worker wrote {entry}, which is not here. {SAME_PATHS}")
                    job.model_loads += loaded
                    del job.absent[entry]
                advance(sizes[position])


def _partitions(
    stage: Stage[Row], rows: Mapping[str, Row], cache: StageCache
) -> list[tuple[Path, list[str]]]:
    cut_by = stage.cut_by
    runs = partition(rows, stage.partition_size, lambda key: cut_by(rows[key]) if cut_by else key)
    return [(cache.entry(run), run) for run in runs]

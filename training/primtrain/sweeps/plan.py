"""Check each run of a sweep, and find its folder and the work that it still needs."""

import re
import sys
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path

from primschema import PrimError
from primschema._shared.console import warn
from primtrain.evaluation.benchmark import Benchmark
from primtrain.evaluation.metric_names import refuse_unknown_metrics
from primtrain.evaluation.results import ItemScores, refuse_inside_dataset
from primtrain.runs.base_experiment import BaseExperiment, ScoredItems
from primtrain.runs.folder import RunFolder
from primtrain.runs.kinds import new_experiment
from primtrain.runs.record import RunRecord
from primtrain.runs.writer import numbered_paths
from primtrain.settings import RunSettings, SweepSettings
from primtrain.sweeps.grid import Changes, Variant, variants
from primtrain.sweeps.job import RunJob
from primtrain.tasks.custom import Task

_LONGEST_NAME = 150


@dataclass
class Plan:
    entries: dict[str, list[Path]] = field(default_factory=dict)
    """The runs under each label."""
    jobs: dict[str, RunJob] = field(default_factory=dict)
    """The work to do, by the name of the run's folder."""
    failures: dict[str, str] = field(default_factory=dict)
    """The error of each run that cannot start."""


class Planner:
    """Makes the plan, and writes nothing."""

    def __init__(self, settings: SweepSettings, out: Path) -> None:
        self._settings = settings
        self._out = out
        self._found = _runs_in(out)
        self._planned: dict[Path, RunRecord] = {}
        self._first: ScoredItems | None = None
        self._plan = Plan()

    def plan(self) -> Plan:
        # A seed at a time, so that a sweep that is cut short has tried every variant.
        grid = variants(self._settings)
        for seed in dict.fromkeys(self._settings.seeds or [self._settings.seed]):
            for variant in grid:
                name = _folder_name(variant.label(), seed)
                keywords: Changes = variant.settings(seed) | {"out": self._out / name}
                settings = RunSettings(**keywords)
                try:
                    experiment = new_experiment(settings, self._settings.validation_only)
                    self._add(variant, settings, experiment)
                except (PrimError, OSError) as error:
                    self._plan.failures[name] = str(error)
        if grid[1:] and len(self._plan.entries) == 1 and not self._plan.failures:
            raise PrimError("Every variant is the same run. Vary a setting that this run uses.")
        if isinstance(self._first, Benchmark):
            refuse_unknown_metrics(self._settings.metric, self._first)
        return self._plan

    def _add(self, variant: Variant, settings: RunSettings, experiment: BaseExperiment) -> None:
        record, benchmark = experiment.record, experiment.benchmark
        refuse_inside_dataset(self._out, benchmark.dataset)
        self._first = self._first or benchmark
        if benchmark.digest != self._first.digest:
            raise PrimError(
                f"{record.dataset} has other items than the first dataset, so their metrics do "
                "not compare. Sweep each on its own."
            )
        # As when `baseline` is crossed with the weights of losses that it does not have.
        if any(record.same_experiment(other) for other in self._planned.values()):
            return

        label = variant.label(without=experiment.ignored) or "all runs"
        path, earlier = self._place(record, _folder_name(label, settings.seed))
        is_trained = bool(earlier and earlier.outcome and not settings.overwrite)
        is_scored = is_trained and _has_scores(path, experiment)
        self._planned[path] = record
        self._plan.entries.setdefault(label, []).append(path)
        if not is_scored:
            self._plan.jobs[path.name] = RunJob(
                settings.model_dump(exclude_unset=True, exclude=set(experiment.ignored))
                | {"out": path},
                self._settings.validation_only,
                is_trained,
                record.code,
                next((own for own in experiment.own_classes if issubclass(own, Task)), None),
                _script_objects(record.model.name),
            )

    def _place(self, record: RunRecord, name: str) -> tuple[Path, RunRecord | None]:
        """The folder that holds this experiment under any name, or else a new one."""
        for path, found in self._found.items():
            if found.can_stand_for(record):
                return path, found
        wanted = self._out / name
        if other := self._found.get(wanted):
            what = other.differences(record) or "the code of your model or task"
            warn(f"{wanted} is not reused, as it differs in {what}.")
        free = (p for p in numbered_paths(wanted) if not p.exists() and p not in self._planned)
        return next(free), None


def _runs_in(folder: Path) -> dict[Path, RunRecord]:
    """The finished ones come first."""
    runs = {}
    for path in sorted(folder.iterdir()) if folder.exists() else ():
        with suppress(PrimError):
            runs[path] = RunFolder(path).read_record()
    return dict(sorted(runs.items(), key=lambda run: run[1].outcome is None))


def _has_scores(path: Path, experiment: BaseExperiment) -> bool:
    folder = RunFolder(path)
    folder.read_finished()  # Refuses files that have changed.
    try:
        ItemScores.read(path)
        return set(folder.read_metrics()).issuperset(experiment.benchmark.groups)
    except PrimError:
        return False


def _folder_name(label: str, seed: int) -> str:
    """A name that needs no quotes in a shell."""
    safe = re.sub(r"[^\w.=,-]+", "-", label.replace(", ", ","), flags=re.ASCII)
    return f"{safe[:_LONGEST_NAME]}-seed{seed}".removeprefix("all-runs").lstrip("-.")


def _script_objects(model: str) -> dict[str, object]:
    module, _, name = model.partition(":")
    outermost = name.partition(".")[0]
    return {outermost: getattr(sys.modules[module], outermost)} if module == "__main__" else {}

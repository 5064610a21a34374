"""Plan a sweep, train what is missing, and compare the runs."""

from itertools import cycle, islice
from pathlib import Path

import torch

from primschema import Dataset, PrimError
from primschema._shared.console import say, saying_once, warn
from primschema._shared.text import counted
from primtrain.evaluation.benchmark import VALIDATION_GROUPS
from primtrain.loop.hardware import usable_cores
from primtrain.loop.ranks import Ranks
from primtrain.runs.comparison import compare_entries, refuse_foreign_table
from primtrain.runs.entries import Entry
from primtrain.runs.outputs import Sweep
from primtrain.runs.run import Run
from primtrain.settings import SweepSettings
from primtrain.sweeps.plan import Plan, Planner
from primtrain.sweeps.pool import run_jobs


def run_sweep(settings: SweepSettings) -> Sweep:
    if Ranks.current().count > 1:
        raise PrimError("A sweep shares the GPUs among its runs itself. Start it without torchrun.")
    out = settings.out or Path("runs", f"{Path(Dataset(settings.dataset).root).name}-sweep")
    plot = out / "comparison.png"
    refuse_foreign_table(plot)
    with saying_once():
        plan = Planner(settings, out).plan()
        for error in plan.failures.values() if plan.entries else ():
            warn(f"A run cannot start. {error}")
    failures = plan.failures | (_train(plan, settings, out) if plan.entries else {})

    entries = []
    for label, paths in plan.entries.items():
        if finished := [path for path in paths if path.name not in failures]:
            entries.append(Entry.of(finished, label))
    if not entries:
        raise PrimError(f"No run has finished. {next(iter(failures.values()))}")
    splits = VALIDATION_GROUPS if settings.validation_only else None
    comparison = compare_entries(entries, settings.metric, splits, plot)
    runs = {entry.label: [Run(path) for path in entry.paths] for entry in entries}
    return Sweep(runs, comparison, failures)


def _train(plan: Plan, settings: SweepSettings, out: Path) -> dict[str, str]:
    """Returns the error of each run that failed."""
    total = sum(map(len, plan.entries.values()))
    say(f"The sweep in {out} has {counted(total, 'run')}, with {len(plan.jobs)} still to do.")
    if not plan.jobs:
        return {}
    errors: dict[str, str | None] = {}

    def on_end(name: str, error: str | None) -> None:
        errors[name] = error
        if error is None:
            say(f"{name} has finished ({len(errors)} of {len(plan.jobs)}).")
        else:
            warn(f"{name} has failed ({len(errors)} of {len(plan.jobs)}). {error}")

    cores = usable_cores()
    devices = share_devices(settings.device, settings.jobs, cores, torch.cuda.device_count())
    devices = devices[: len(plan.jobs)]
    run_jobs(plan.jobs, devices, max(cores // len(devices), 1), on_end)
    return {name: error for name, error in errors.items() if error is not None}


def share_devices(device: str, jobs: int | None, cores: int, gpus: int) -> list[str]:
    """The device of each worker. By default there is one for each GPU, or for each core."""
    if device == "cpu" or not gpus:
        return ["cpu"] * (jobs or cores)
    available = [device] if ":" in device else [f"cuda:{index}" for index in range(gpus)]
    return list(islice(cycle(available), jobs or len(available)))

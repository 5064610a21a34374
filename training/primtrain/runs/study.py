"""The paper's data-efficiency study: MAML against fine-tuning, for several numbers of shots."""

from pathlib import Path
from typing import Any

from primschema import Dataset, PrimError
from primschema._shared.console import say
from primtrain.evaluation import Rows
from primtrain.evaluation.plots import plot_shots
from primtrain.evaluation.result_files import write_csv
from primtrain.evaluation.results import refuse_inside_dataset
from primtrain.loop.ranks import Ranks
from primtrain.objectives import Method
from primtrain.runs.experiment import Experiment
from primtrain.runs.folder import RunFolder
from primtrain.runs.outputs import Study
from primtrain.runs.resolution import STREAM_SETTINGS, choose_episodes
from primtrain.runs.run import Run
from primtrain.settings import RunSettings, StudySettings
from primtrain.sweeps.grid import doublings
from primtrain.tasks import find_task

_METHODS = ("maml", "finetune")


def run_study(settings: StudySettings) -> Study:
    dataset = Dataset(settings.dataset)
    task = find_task(dataset.manifest.task)
    if not any(method.uses_episodes for method in task.methods):
        raise PrimError(
            f"{dataset.root} is a {task.format.name} dataset, and only those of compositions "
            "have episodes."
        )
    asked = sorted(set(settings.shots or ()))
    _, most = choose_episodes(dataset, settings.episodes, max(asked, default=None))
    out = settings.out or Path("runs", f"{Path(dataset.root).name}-study-seed{settings.seed}")
    refuse_inside_dataset(out, dataset)

    init = settings.init or _run_once(settings, task.method("pretrain"), out / "pretrain").path
    runs = {
        (name, shots): _run_once(
            settings, task.method(name), out / f"{name}-{shots}", shots=shots, init=init
        )
        for shots in asked or doublings(most)
        for name in _METHODS
    }

    rows: Rows = [
        {"method": method, "shots": shots, "split": split, **figures}
        for (method, shots), run in runs.items()
        for split, figures in run.metrics.items()
    ]
    if Ranks.current().is_leader:
        write_csv(out / "shots.csv", rows)
        plot_shots({key: run.metrics for key, run in runs.items()}, out / "shots.png")
    return Study({run.path.name: run for run in runs.values()}, out / "shots.png")


def _run_once(study: StudySettings, method: Method, out: Path, **own: Any) -> Run:
    """Train one of the runs, unless it has already finished. This lets a study resume."""
    # A setting that is meant for another of the runs must not reach this one, or cause a warning.
    left_out = method.unused_settings(from_scratch="init" not in own) | {"shots", "out"}
    if method.uses_episodes:
        left_out |= STREAM_SETTINGS
    if not study.init:
        left_out.add("init_stage")
    else:
        left_out.discard("epochs")  # With no pre-training, it counts passes over the episodes.
    shared = study.model_dump(exclude_unset=True, exclude=left_out)
    experiment = Experiment(RunSettings(**shared | own, method=method.name, out=out))
    ranks = experiment.hardware.ranks
    is_done = ranks.on_leader(lambda: RunFolder(out).has_finished(experiment.record))
    if study.overwrite or not is_done:
        return experiment.run()
    say(f"Reusing {out}.")
    return ranks.on_leader(lambda: Run(out))

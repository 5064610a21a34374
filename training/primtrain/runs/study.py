"""The paper's data-efficiency study: MAML against `finetune`, on the same episodes, over shots."""

from pathlib import Path
from typing import Any

from primschema import Dataset
from primschema._shared.console import say
from primtrain.evaluation import Metrics, Rows
from primtrain.evaluation.plots import plot_shots
from primtrain.evaluation.result_files import write_csv
from primtrain.evaluation.results import refuse_inside_dataset
from primtrain.loop.ranks import Ranks
from primtrain.runs.experiment import Experiment
from primtrain.runs.folder import RunFolder
from primtrain.runs.resolution import choose_episodes, unused
from primtrain.settings import RunSettings, StudySettings

_METHODS = ("maml", "finetune")


def run_study(settings: StudySettings) -> dict[str, Metrics]:
    """The metrics of each run on episodes, by the name of its folder."""
    dataset = Dataset(settings.dataset)
    asked = sorted(set(settings.shots or ()))
    _, most = choose_episodes(dataset, settings.episodes, max(asked, default=None))
    out = settings.out or Path("runs", f"{Path(dataset.root).name}-study-seed{settings.seed}")
    refuse_inside_dataset(out, dataset)

    init = settings.init
    if init is None:
        init = out / "pretrain"
        _run_once(settings, method="pretrain", out=init)
    results = {
        (method, shots): _run_once(
            settings, method=method, shots=shots, init=init, out=out / f"{method}-{shots}"
        )
        for shots in asked or _doublings(most)
        for method in _METHODS
    }

    rows: Rows = [
        {"method": method, "shots": shots, "split": split, **figures}
        for (method, shots), metrics in results.items()
        for split, figures in metrics.items()
    ]
    if Ranks.current().leads:
        write_csv(out / "shots.csv", rows)
        plot_shots(results, out / "shots.png")
    say(f"The plot is {out / 'shots.png'}, and its figures are in shots.csv.")
    return {f"{method}-{shots}": metrics for (method, shots), metrics in results.items()}


def _doublings(most: int) -> list[int]:
    """2, 4, 8, ... and `most`."""
    return sorted({most, *(2**power for power in range(1, most.bit_length()))})


def _run_once(study: StudySettings, **own: Any) -> Metrics:
    """A run that has finished already is not trained again, so a stopped study goes on."""
    shared = study.model_dump(exclude_unset=True, exclude={"shots"})
    settings = RunSettings(**shared | own)
    # A flag meant for one of the study's runs must not reach another, or be warned of there.
    pretraining = settings.model_copy(update={"method": "pretrain", "init": None})
    meta_training = settings.model_copy(update={"method": "maml"})
    never_used = unused(pretraining, "compositions") & unused(meta_training, "compositions")
    foreign = unused(settings, "compositions") - never_used - ({"epochs"} if study.init else set())
    settings = RunSettings(**{name: shared[name] for name in shared.keys() - foreign} | own)
    experiment, folder = Experiment(settings), RunFolder(own["out"])
    is_done = experiment.hardware.ranks.on_leader(lambda: folder.holds(experiment.record))
    if study.overwrite or not is_done:
        return experiment.run()
    say(f"Reusing {folder.path}.")
    return folder.read_metrics()

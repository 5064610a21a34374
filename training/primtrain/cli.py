"""The `primtrain` command. Torch is imported only once a subcommand runs."""

from collections.abc import Sequence

from primschema.support.commands import Command, run_command_line
from primtrain.evaluation.report import print_metrics, print_runs
from primtrain.settings import EvalSettings, RunSettings, StudySettings


def _run(settings: RunSettings) -> None:
    """Train a model on a dataset, choose its checkpoint on val, and score it."""
    from primtrain.experiment import Experiment

    print_metrics(Experiment(settings).run(), as_json=settings.as_json)


def _eval(settings: EvalSettings) -> None:
    """Score a run's checkpoint again, on the items that the run used."""
    from primtrain.experiment import evaluate

    print_metrics(evaluate(settings), as_json=settings.as_json)


def _study(settings: StudySettings) -> None:
    """Plot MAML against ordinary training on the same episodes, over the number of shots."""
    from primtrain.study import run_study

    print_runs(run_study(settings), ["accuracy", "accuracy_change"], as_json=settings.as_json)


_COMMANDS = [
    Command("run", RunSettings, _run),
    Command("eval", EvalSettings, _eval),
    Command("study", StudySettings, _study),
]


def main(argv: Sequence[str] | None = None) -> int:
    return run_command_line(
        "primtrain", "Train and evaluate models on primprep datasets.", _COMMANDS, argv
    )

"""The `primtrain` command. Torch is imported only once a subcommand runs."""

import os
from collections.abc import Sequence
from contextlib import ExitStack, redirect_stdout
from io import StringIO

from primschema._shared.commands import Command, run_command_line
from primtrain.settings import (
    CompareSettings,
    EvalSettings,
    PredictSettings,
    RunSettings,
    ScoreSettings,
    StudySettings,
)


def _run(settings: RunSettings) -> None:
    """Train a model on a dataset, choose its checkpoint on val, and score it."""
    from primtrain.evaluation.report import print_metrics
    from primtrain.experiment import Experiment

    print_metrics(Experiment(settings).run(), as_json=settings.as_json)


def _eval(settings: EvalSettings) -> None:
    """Score a run's checkpoint again, or test its sensitivity to critical words."""
    from primtrain.evaluation.report import print_metrics, print_rows
    from primtrain.trained import evaluate, measure_sensitivity

    if settings.sensitivity:
        print_rows(measure_sensitivity(settings), as_json=settings.as_json)
    else:
        print_metrics(evaluate(settings), as_json=settings.as_json)


def _predict(settings: PredictSettings) -> None:
    """Write a run's prediction for each val and test item to a file."""
    from primtrain.trained import predict

    predict(settings)


def _score(settings: ScoreSettings) -> None:
    """Score the predictions of any model."""
    from primtrain.evaluation.report import print_metrics
    from primtrain.outside import score

    print_metrics(score(settings), as_json=settings.as_json)


def _compare(settings: CompareSettings) -> None:
    """Tabulate and plot runs, with paired intervals on their differences."""
    from primtrain.comparison import compare
    from primtrain.evaluation.report import print_rows

    print_rows(compare(settings), as_json=settings.as_json)


def _study(settings: StudySettings) -> None:
    """Plot MAML against ordinary training on the same episodes, over the number of shots."""
    from primtrain.evaluation.report import print_runs
    from primtrain.study import run_study

    print_runs(run_study(settings), ["accuracy", "accuracy_change"], as_json=settings.as_json)


_COMMANDS = [
    Command("run", RunSettings, _run),
    Command("eval", EvalSettings, _eval),
    Command("predict", PredictSettings, _predict),
    Command("score", ScoreSettings, _score),
    Command("compare", CompareSettings, _compare),
    Command("study", StudySettings, _study),
]


def main(argv: Sequence[str] | None = None) -> int:
    with ExitStack() as stack:
        # Under torchrun, every rank has the result, and the first prints it.
        if os.environ.get("RANK", "0") != "0" and "WORLD_SIZE" in os.environ:
            stack.enter_context(redirect_stdout(StringIO()))
        return run_command_line(
            "primtrain", "Train and evaluate models on primprep datasets.", _COMMANDS, argv
        )

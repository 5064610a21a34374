"""The `primtrain` command. Torch is imported only once a subcommand runs."""

import os
from collections.abc import Sequence
from contextlib import ExitStack, redirect_stdout
from io import StringIO
from typing import Any

from primschema._shared.cli import Command, Program
from primschema._shared.keywords import keywords_of
from primtrain.settings import (
    CompareSettings,
    EvalSettings,
    PredictSettings,
    RunSettings,
    ScoreSettings,
    StudySettings,
)


@keywords_of(RunSettings)
def _run(settings: RunSettings) -> Any:
    """Train a model on a dataset, choose its checkpoint on val, and score it."""
    from primtrain.runs.experiment import Experiment

    return Experiment(settings).run()


@keywords_of(EvalSettings)
def _eval(settings: EvalSettings) -> Any:
    """Score a run's checkpoint again, or test its sensitivity to critical words."""
    from primtrain.runs.checkpoint import evaluate, measure_sensitivity

    return measure_sensitivity(settings) if settings.sensitivity else evaluate(settings)


@keywords_of(PredictSettings)
def _predict(settings: PredictSettings) -> None:
    """Write a run's prediction for each val and test item to a file."""
    from primtrain.runs.checkpoint import predict

    predict(settings)


@keywords_of(ScoreSettings)
def _score(settings: ScoreSettings) -> Any:
    """Score the predictions of any model."""
    from primtrain.runs.scored_predictions import score

    return score(settings)


@keywords_of(CompareSettings)
def _compare(settings: CompareSettings) -> Any:
    """Tabulate and plot runs, with paired intervals on their differences."""
    from primtrain.runs.comparison import compare

    return compare(settings)


@keywords_of(StudySettings)
def _study(settings: StudySettings) -> Any:
    """Plot MAML against ordinary training on the same episodes, over the number of shots."""
    from primtrain.runs.study import run_study

    return run_study(settings)


def _show(result: Any, settings: object, as_json: bool = False) -> None:
    from primtrain.cli.tables import print_metrics, print_rows, print_runs

    if isinstance(settings, StudySettings):
        print_runs(result, ["accuracy", "accuracy_change"], as_json)
    elif isinstance(result, list):
        print_rows(result, as_json)
    elif result is not None:
        print_metrics(result, as_json)


def _as_json(result: Any, settings: object) -> None:
    _show(result, settings, as_json=True)


PROGRAM = Program(
    "primtrain",
    "Train and evaluate models on primprep datasets.",
    [
        Command("run", _run, _show, _as_json, arguments=["dataset"]),
        Command("eval", _eval, _show, _as_json, arguments=["run"]),
        Command("predict", _predict, _show, arguments=["run"]),
        Command("score", _score, _show, _as_json, arguments=["dataset", "predictions"]),
        Command("compare", _compare, _show, _as_json, arguments=["runs"]),
        Command("study", _study, _show, _as_json, arguments=["dataset"]),
    ],
    {},
)


def main(argv: Sequence[str] | None = None) -> int:
    with ExitStack() as stack:
        # Under torchrun, every rank has the result, and the first prints it.
        if os.environ.get("RANK", "0") != "0" and "WORLD_SIZE" in os.environ:
            stack.enter_context(redirect_stdout(StringIO()))
        return PROGRAM.main(argv)

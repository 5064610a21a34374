"""The subcommands, and how each shows its result."""

from functools import partial
from typing import TYPE_CHECKING

from primschema import PrimError
from primschema._shared.cli import Command, print_json, print_text
from primschema._shared.console import say
from primtrain import api
from primtrain.cli.tables import (
    print_choices,
    print_comparison,
    print_metrics,
    print_rows,
    print_runs,
)

if TYPE_CHECKING:
    from primtrain.runs.outputs import Comparison, Evaluation, Predictions, Study, Sweep, ZeroShot
    from primtrain.runs.run import Run


def _show_run(run: "Run", settings: object, as_json: bool = False) -> None:
    say(f"The run is in {run.path}.")
    (print_json if as_json else print_metrics)(run.metrics)


def _show_evaluation(evaluation: "Evaluation", settings: object, as_json: bool = False) -> None:
    if test := evaluation.sensitivity:
        say(f"The plot is {test.plot}, and its numbers are in a CSV file beside it.")
        (print_json if as_json else print_rows)(test.rows)
    else:
        (print_json if as_json else print_metrics)(evaluation.metrics)


def _show_predictions(predictions: "Predictions", settings: object) -> None:
    print_text(f"Wrote {len(predictions.rows):,} predictions to {predictions.path}")


def _show_comparison(comparison: "Comparison", settings: object, as_json: bool = False) -> None:
    say(f"The plot is {comparison.plot}. Its numbers are beside it, as CSV, Markdown and LaTeX.")
    if comparison.sensitivity_plot:
        say(f"The runs' sensitivity tests are plotted in {comparison.sensitivity_plot}.")
    if as_json:
        print_json(comparison.rows)
    else:
        print_comparison(comparison.rows, comparison.metrics)


def _show_sweep(sweep: "Sweep", settings: object, as_json: bool = False) -> None:
    _show_comparison(sweep.comparison, settings, as_json)
    if sweep.failures:
        raise PrimError(
            f"The tables lack the runs that failed: {'; '.join(sweep.failures)}. The same command "
            "tries them again."
        )


def _show_study(study: "Study", settings: object, as_json: bool = False) -> None:
    say(f"The plot is {study.plot}, and its numbers are in a CSV file beside it.")
    metrics = {name: run.metrics for name, run in study.runs.items()}
    if as_json:
        print_json(metrics)
    else:
        print_runs(metrics, ["both_accuracy", "accuracy", "accuracy_change"])


def _show_zero_shot(scored: "ZeroShot", settings: object, as_json: bool = False) -> None:
    say(f"The scores are in {scored.path}.")
    if as_json:
        print_json(scored.models if scored.comparison else scored.metrics)
    elif scored.comparison:
        _show_comparison(scored.comparison, settings)
    else:
        print_choices(scored.metrics)


COMMANDS = [
    Command(
        "run",
        api.train,
        _show_run,
        partial(_show_run, as_json=True),
        arguments=["dataset"],
        examples=[
            "primtrain run shards/compcoco",
            "primtrain run shards/vqa --method baseline --seed 1 --out runs/baseline-1",
        ],
        panel="Train",
    ),
    Command(
        "sweep",
        api.sweep,
        _show_sweep,
        partial(_show_sweep, as_json=True),
        arguments=["dataset"],
        examples=[
            "primtrain sweep shards/tvg --seeds 0,1,2 --vary method=baseline,effects",
            "primtrain sweep shards/tvg --vary learning_rate=1e-3,3e-4 --validation-only",
            "primtrain sweep shards/tvg --preset effect-losses --metric R1@0.5,mIoU",
        ],
        panel="Train",
    ),
    Command(
        "study",
        api.study,
        _show_study,
        partial(_show_study, as_json=True),
        arguments=["dataset"],
        examples=["primtrain study shards/compcoco --shots 2,4,8"],
        panel="Train",
    ),
    Command(
        "eval",
        api.evaluate,
        _show_evaluation,
        partial(_show_evaluation, as_json=True),
        arguments=["run"],
        examples=["primtrain eval runs/effects", "primtrain eval runs/effects --sensitivity"],
        panel="Evaluate",
    ),
    Command(
        "predict",
        api.predict,
        _show_predictions,
        arguments=["run"],
        examples=[
            "primtrain predict runs/effects --out predictions.parquet",
            "primtrain predict runs/vqav2 --format vqa --out results.json",
        ],
        panel="Evaluate",
    ),
    Command(
        "score",
        api.score,
        _show_evaluation,
        partial(_show_evaluation, as_json=True),
        arguments=["dataset", "predictions"],
        examples=["primtrain score shards/vqa answers.jsonl --out scores/my-model"],
        panel="Evaluate",
    ),
    Command(
        "zero-shot",
        api.zero_shot,
        _show_zero_shot,
        partial(_show_zero_shot, as_json=True),
        arguments=["dataset"],
        examples=[
            "primtrain zero-shot shards/choices --model clip --out runs/clip",
            "primtrain zero-shot shards/choices --model clip,clip:ViT-B-16-SigLIP:webli",
        ],
        panel="Evaluate",
    ),
    Command(
        "compare",
        api.compare,
        _show_comparison,
        partial(_show_comparison, as_json=True),
        arguments=["runs"],
        examples=["primtrain compare runs/baseline runs/effects --out comparison.png"],
        panel="Evaluate",
    ),
]

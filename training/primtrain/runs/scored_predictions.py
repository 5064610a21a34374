"""Compute the metrics of a file of predictions, which any model may have made."""

from pathlib import Path

from primschema import Dataset, PrimError
from primschema.choices import has_choices
from primtrain.evaluation.benchmark import Benchmark
from primtrain.evaluation.choices import ChoiceBenchmark
from primtrain.evaluation.prediction_files import read_predictions
from primtrain.evaluation.result_files import header_starts_with
from primtrain.evaluation.results import (
    METRICS,
    PAIRS,
    SCORES,
    ItemScores,
    Results,
    refuse_inside_dataset,
)
from primtrain.runs.folder import RECORD, ZERO_SHOT
from primtrain.runs.outputs import Evaluation
from primtrain.settings import ScoreSettings
from primtrain.tasks import open_benchmark


def score(settings: ScoreSettings) -> Evaluation:
    dataset, out = Dataset(settings.dataset), settings.out
    if out:
        refuse_inside_dataset(out, dataset)
        refuse_to_overwrite(out)
    benchmark = _benchmark_for(settings, dataset)
    predictions = read_predictions(settings.predictions, benchmark, settings.columns)
    results = Results.of(benchmark, predictions)
    if out:
        (out / PAIRS).unlink(missing_ok=True)
        results.write(out)
    return Evaluation(results.metrics, results.scores.measure, shown_beside=results.scores.beside)


def _benchmark_for(settings: ScoreSettings, dataset: Dataset) -> Benchmark:
    """A dataset with negatives has two benchmarks. The file's columns say which is meant."""
    # A file of moments has `scores` too.
    may_be_choices = has_choices(dataset) and dataset.task.medium == "image"
    if settings.negatives or (
        may_be_choices and ChoiceBenchmark.can_read(settings.predictions, settings.columns)
    ):
        return ChoiceBenchmark(dataset, settings.negatives)
    return open_benchmark(dataset)


def refuse_to_overwrite(out: Path) -> None:
    if (out / RECORD).exists() or (out / ZERO_SHOT).exists():
        raise PrimError(f"{out} holds a run. Choose another `out=`.")
    for name in (SCORES, METRICS, PAIRS):
        if (out / name).exists() and not _is_from_score(out / name):
            raise PrimError(
                f"{out} holds a {name} that `primtrain score` did not write. Choose another `out=`."
            )


def _is_from_score(path: Path) -> bool:
    try:
        ItemScores.read(path.parent)
    except PrimError:
        return False
    # A user's list of held-out pairs often has this name too, so check the header.
    return path.name != PAIRS or header_starts_with(path, "split", "pair") or _has_no_rows(path)


def _has_no_rows(path: Path) -> bool:
    return path.stat().st_size <= len("\n")

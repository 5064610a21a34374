"""`primtrain score`: the figures of predictions that any model made."""

from pathlib import Path

from primschema import Dataset, PrimError
from primtrain.evaluation import Metrics
from primtrain.evaluation.prediction_files import read_predictions
from primtrain.evaluation.result_files import opens_with
from primtrain.evaluation.results import (
    METRICS,
    PAIRS,
    SCORES,
    ItemScores,
    Results,
    refuse_inside_dataset,
)
from primtrain.runs.folder import RECORD
from primtrain.settings import ScoreSettings
from primtrain.tasks import open_benchmark


def score(settings: ScoreSettings) -> Metrics:
    dataset, out = Dataset(settings.dataset), settings.out
    if out:
        refuse_inside_dataset(out, dataset)
        _refuse_others_files(out)
    benchmark = open_benchmark(dataset)
    results = Results.of(benchmark, read_predictions(settings.predictions, benchmark))
    if out:
        (out / PAIRS).unlink(missing_ok=True)
        results.write(out)
    return results.metrics


def _refuse_others_files(out: Path) -> None:
    if (out / RECORD).exists():
        raise PrimError(f"{out} holds a run. Choose another --out.")
    for name in (SCORES, METRICS, PAIRS):
        if (out / name).exists() and not _is_from_score(out / name):
            raise PrimError(
                f"{out} holds a {name} that `primtrain score` did not write. Choose another --out."
            )


def _is_from_score(path: Path) -> bool:
    try:
        ItemScores.read(path.parent)
    except PrimError:
        return False
    # A list of held-out pairs often has this name, and may have been put here since.
    return path.name != PAIRS or opens_with(path, "split", "pair") or _has_no_rows(path)


def _has_no_rows(path: Path) -> bool:
    return path.stat().st_size <= len("\n")

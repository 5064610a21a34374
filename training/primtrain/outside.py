"""`primtrain score`: the figures of predictions that any model made."""

from primschema import Dataset, PrimError
from primtrain.evaluation import Metrics
from primtrain.evaluation.prediction_files import read_predictions
from primtrain.results import METRICS, PAIRS, SCORES, Results, refuse_inside_dataset
from primtrain.runs import RECORD
from primtrain.settings import ScoreSettings
from primtrain.tasks import open_benchmark


def score(settings: ScoreSettings) -> Metrics:
    dataset, out = Dataset(settings.dataset), settings.out
    if out:
        refuse_inside_dataset(out, dataset)
        is_taken = (out / METRICS).exists() and not (out / SCORES).exists()
        if is_taken or (out / RECORD).exists():
            raise PrimError(f"{out} holds a run, or another {METRICS}. Choose another --out.")
    benchmark = open_benchmark(dataset)
    results = Results.of(benchmark, read_predictions(settings.predictions, benchmark))
    if out:
        (out / PAIRS).unlink(missing_ok=True)
        results.write(out)
    return results.metrics

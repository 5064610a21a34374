"""`primtrain eval` and `predict`: a run's checkpoint, on the items that the run used."""

from primschema import Dataset, PrimError
from primschema._shared.console import say, warn
from primtrain.evaluation import Metrics, Rows
from primtrain.evaluation.plots import plot_sensitivity
from primtrain.evaluation.prediction_files import check_suffix, write_predictions
from primtrain.evaluation.result_files import write_csv
from primtrain.evaluation.results import Results, refuse_inside_dataset
from primtrain.evaluation.sensitivity import sensitivity_test
from primtrain.loop.hardware import Hardware
from primtrain.models import build_model
from primtrain.runs.folder import RunFolder
from primtrain.runs.record import RunRecord
from primtrain.runs.writer import PREDICTIONS, SENSITIVITY
from primtrain.settings import EvalSettings, PredictSettings, TrainedSettings
from primtrain.tasks import TASKS, open_benchmark


class Trained:
    def __init__(self, settings: TrainedSettings) -> None:
        self.hardware = Hardware.choose(settings.device, settings.workers)
        self.folder = RunFolder(settings.run)
        record = self.folder.read_verified()
        if not record.outcome:
            warn(f"{settings.run} has not finished: using the checkpoint that it has kept so far.")
        self.model = build_model(record.model).to(self.hardware.device)
        self.folder.load_checkpoint(self.model)

        dataset = Dataset(settings.dataset) if settings.dataset else _find_dataset(record)
        if dataset.manifest.task != record.task:
            raise PrimError(f"{dataset.root} is not a {record.task} dataset, as the run's was.")
        benchmark = open_benchmark(dataset)
        remedy = "Name the run's own dataset with --dataset, or train on this one."
        record.refuse_other_data(benchmark.fingerprints, dataset, remedy)
        self.task = TASKS[record.task](benchmark, record.model, self.hardware)


def evaluate(settings: EvalSettings) -> Metrics:
    run = Trained(settings)
    return Results.of_model(run.task, run.model, run.folder.read_pretrained()).metrics


def measure_sensitivity(settings: EvalSettings) -> Rows:
    run = Trained(settings)
    rows = sensitivity_test(
        run.task.benchmark,
        lambda items: run.task.predict(run.model, items, "replacing words"),
        settings.split,
        settings.kappa,
    )
    if run.hardware.ranks.leads:
        table = settings.run / SENSITIVITY
        write_csv(table, rows)
        curves = {settings.run.resolve().name: [rows]}
        plot_sensitivity(curves, run.task.benchmark.measures[0], table.with_suffix(".png"))
        say(f"The figures are in {table}, and their plot beside it.")
    return rows


def predict(settings: PredictSettings) -> None:
    out = check_suffix(settings.out or settings.run / PREDICTIONS)
    run = Trained(settings)
    refuse_inside_dataset(out, run.task.benchmark.dataset)
    predictions = run.task.predict_groups(run.model)
    if run.hardware.ranks.leads:
        write_predictions(out, run.task.benchmark, predictions)
        print(f"Wrote {sum(map(len, predictions.values())):,} predictions to {out}")


def _find_dataset(record: RunRecord) -> Dataset:
    try:
        return Dataset(record.dataset)
    except PrimError as error:
        raise PrimError(f"{error} If the run's dataset has moved, give --dataset.") from error

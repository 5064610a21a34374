"""Evaluate a run's checkpoint again, or write its predictions, on the items that the run used."""

from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from primschema import Dataset, PrimError
from primschema._shared.console import warn
from primschema.tasks import VALIDATION_SPLITS
from primtrain.clip import is_clip
from primtrain.data.layer_features import with_features
from primtrain.data.similarity import SIMILARITY, digest_similarity
from primtrain.evaluation.benchmark import Benchmark
from primtrain.evaluation.plots import plot_sensitivity
from primtrain.evaluation.prediction_files import prediction_rows, write_predictions
from primtrain.evaluation.result_files import write_csv
from primtrain.evaluation.result_formats import RESULT_FORMATS, ResultFormat
from primtrain.evaluation.results import refuse_inside_dataset
from primtrain.evaluation.sensitivity import sensitivity_test
from primtrain.loop.hardware import Hardware
from primtrain.loop.ranks import Ranks
from primtrain.runs.folder import PREDICTIONS, SENSITIVITY, RunFolder
from primtrain.runs.outputs import Evaluation, Predictions, Sensitivity
from primtrain.runs.record import RunRecord
from primtrain.settings import EvalSettings, PredictSettings, SavedRunSettings
from primtrain.tasks import find_task
from primtrain.tasks.predictor import Predictor

if TYPE_CHECKING:
    from primtrain.clip.scoring import Scored


class _LoadedRun:
    """A run's model on its device, with the dataset that the run used."""

    def __init__(self, settings: SavedRunSettings) -> None:
        hardware = Hardware.choose(settings.device, settings.workers)
        self.is_leader = hardware.ranks.is_leader
        self.folder = RunFolder(settings.run)
        record = _read_record(settings)
        task = find_task(record.task)
        self.model = task.build_model(record.model).to(hardware.device)
        self.folder.load_checkpoint(self.model)

        dataset = _find_dataset(settings, record)
        self.benchmark = task.benchmark(with_features(dataset, record.features))
        remedy = "Name the run's own dataset with `dataset=`, or train on this one."
        record.refuse_other_data(self.benchmark.fingerprints, dataset, remedy)
        splits = self.benchmark.splits
        if record.similarity and record.similarity != digest_similarity(splits, dataset.root):
            raise PrimError(
                f"The {SIMILARITY} of {dataset.root} differs from what the run used. {remedy}"
            )
        self.predictor = Predictor(task, self.benchmark, record.model, hardware, record.settings)


def evaluate(settings: EvalSettings) -> Evaluation:
    if _is_of_clip(settings):
        if settings.sensitivity:
            raise PrimError("A CLIP model has no sensitivity test. See its scores by kind.")
        results = _score_clip(settings, None).results
        return Evaluation(
            results.metrics, results.scores.measure, shown_beside=results.scores.beside
        )
    run = _LoadedRun(settings)
    # First, since scoring leaves the pre-trained weights in the model.
    sensitivity = _test_sensitivity(run, settings) if settings.sensitivity else None
    results = run.predictor.results(run.model, run.folder.read_pretrained())
    return Evaluation(results.metrics, results.scores.measure, sensitivity, results.scores.beside)


def predict(settings: PredictSettings) -> Predictions:
    out = settings.out or settings.run / PREDICTIONS
    if _is_of_clip(settings):
        return _predict_with_clip(settings, out)
    run = _LoadedRun(settings)
    refuse_inside_dataset(out, run.benchmark.dataset)
    result_format = _result_format(settings, out, run.benchmark.dataset.manifest.task)
    groups = _chosen_groups(run.benchmark, settings.split or (), tests_only=bool(result_format))
    predictions = run.predictor.predict_groups(run.model, groups)
    rows = (result_format.of if result_format else prediction_rows)(run.benchmark, predictions)
    if run.is_leader:
        write_predictions(out, rows)
    return Predictions(rows, out)


def _is_of_clip(settings: SavedRunSettings) -> bool:
    return is_clip(RunFolder(settings.run).read_record().model.name)


def _score_clip(settings: SavedRunSettings, splits: Sequence[str] | None) -> "Scored":
    from primtrain.clip.tuning.rescoring import score_checkpoint

    record = _read_record(settings)
    return score_checkpoint(settings, record, _find_dataset(settings, record), splits)


def _predict_with_clip(settings: PredictSettings, out: Path) -> Predictions:
    record = RunFolder(settings.run).read_record()
    refuse_inside_dataset(out, _find_dataset(settings, record))
    _result_format(settings, out, record.task)  # It refuses those of other tasks.
    if not record.settings["negatives"]:
        raise PrimError(f"The dataset of {settings.run} had no negatives, so it has no choices.")
    rows = _score_clip(settings, settings.split).predictions
    if Ranks.current().is_leader:
        write_predictions(out, rows)
    return Predictions(rows, out)


def _result_format(settings: PredictSettings, out: Path, task: str) -> ResultFormat | None:
    name = settings.format or ("vqa" if (task, out.suffix) == ("vqa", ".json") else "primtrain")
    if (found := RESULT_FORMATS.get(name)) is None:
        return None
    if found.task != task:
        raise PrimError(f"`format='{name}'` is for {found.task} runs, and this is a {task} run.")
    if not settings.out or out.suffix != found.suffix:
        raise PrimError(f"`format='{name}'` needs an `out=` that ends in {found.suffix}.")
    return found


def _chosen_groups(benchmark: Benchmark, named: Sequence[str], tests_only: bool) -> list[str]:
    groups = list(benchmark.groups)
    if unknown := [name for name in named if name not in groups]:
        raise PrimError(f"`split=` has {unknown[0]!r:.50}. Choose among {', '.join(groups)}.")
    tests = [group for group in groups if group not in VALIDATION_SPLITS]
    return list(named) or (tests if tests_only and tests else groups)


def _test_sensitivity(run: _LoadedRun, settings: EvalSettings) -> Sensitivity:
    if run.predictor.config.similarity:
        warn(
            f"The model also reads {SIMILARITY}, which stays that of the original text. So this "
            "tests only what the model makes of the words itself, and understates its sensitivity."
        )
    rows = sensitivity_test(
        run.benchmark,
        lambda items: run.predictor.predict(run.model, items, "replacing words"),
        settings.split,
        settings.kappa,
    )
    plot = (settings.run / SENSITIVITY).with_suffix(".png")
    if run.is_leader:
        write_csv(settings.run / SENSITIVITY, rows)
        plot_sensitivity({settings.run.resolve().name: [rows]}, run.benchmark.measures[0], plot)
    return Sensitivity(rows, plot)


def _read_record(settings: SavedRunSettings) -> RunRecord:
    record = RunFolder(settings.run).read_verified()
    if not record.outcome:
        warn(f"{settings.run} has not finished: using the checkpoint that it has kept so far.")
    return record


def _find_dataset(settings: SavedRunSettings, record: RunRecord) -> Dataset:
    try:
        dataset = Dataset(settings.dataset or record.dataset)
    except PrimError as error:
        if settings.dataset:
            raise
        raise PrimError(f"{error} If the run's dataset has moved, give `dataset=`.") from error
    if dataset.manifest.task != record.task:
        raise PrimError(f"{dataset.root} is not a {record.task} dataset, as the run's was.")
    return dataset

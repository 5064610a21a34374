"""`run` and `eval`: the data, a model, its stages and a run folder, put together."""

from importlib.metadata import version
from pathlib import Path

import torch
from fsspec.implementations.local import LocalFileSystem
from torch import nn

from primschema import Dataset, PrimError
from primschema.hashing import draw
from primschema.support.console import say, warn
from primtrain.compositions import Answers, CompositionTask
from primtrain.data.episodes import Episodes
from primtrain.data.fingerprint import Fingerprint
from primtrain.data.pairs import View
from primtrain.evaluation import PRETRAINED, Metrics
from primtrain.hardware import Hardware
from primtrain.models import ModelConfig, build_model
from primtrain.planning import settle
from primtrain.records import RunRecord
from primtrain.runs import RunFolder
from primtrain.settings import SHAPE, EvalSettings, RunSettings
from primtrain.stages import Stage


class Experiment:
    """One run. Making it reads and checks all that it needs, and writes nothing."""

    def __init__(self, settings: RunSettings) -> None:
        self.hardware = Hardware.choose(settings.device, settings.workers, settings.precision)
        self._dataset = dataset = Dataset(settings.dataset)
        self._init = RunFolder(settings.init) if settings.init else None
        start = self._init.read_finished() if self._init else None
        self.settings = settings = settle(settings, dataset, start.model if start else None)

        view = View(settings.max_tokens, settings.max_regions, settings.visual_input)
        vocabulary = self._init.read_vocabulary() if self._init else None
        self.task = CompositionTask(dataset, view, self.hardware, vocabulary)
        if start:
            # A model from other items may have trained on this dataset's held-out pairs.
            _refuse_other_data(start, self.task.fingerprints, dataset, "Train without --init.")
        self.episodes = None
        if settings.method != "pretrain":
            assert settings.episodes and settings.shots
            ids = self.task.train.ids
            self.episodes = Episodes.read(dataset, ids, settings.episodes, settings.shots)
        self.record = self._describe()

    def initial_model(self) -> nn.Module:
        # Seeds the initial weights and the dropout. Order and masks use no generator.
        torch.manual_seed(draw(self.settings.seed, "torch"))
        model = build_model(self.record.model).to(self.hardware.device)
        if self._init:
            self._init.load_checkpoint(model)
        return model

    def run(self) -> Metrics:
        task, model, folder = self.task, self.initial_model(), self._choose_folder()
        with folder.start(self.record, task.vocabulary, self.settings.overwrite):
            weights = sum(parameter.numel() for parameter in model.parameters())
            say(
                f"Training {self.settings.model} ({weights:,} weights) on {self.record.dataset}, "
                f"on {self.hardware.device}, into {folder.path}."
            )
            validation = task.validation()
            if not validation:
                warn("val has no item that can choose a checkpoint, so the last epoch is kept.")
            chosen_by = f"val {validation.criterion}" if validation else "being the last"
            kept = []
            for stage in self._stages():
                if stage.plan.name != "pretrain":
                    folder.save_pretrained(model)
                with folder.recording(stage.plan.name) as recorder:
                    kept.append(stage.fit(model, validation, recorder))
                folder.load_checkpoint(model)
                say(f"{stage.plan.name}: kept epoch {kept[-1]}, chosen by {chosen_by}.")

            answers = _answers(task, model, folder)
            metrics = task.metrics(*answers)
            folder.finish(self.record, metrics, task.by_pair(*answers), kept, chosen_by)
        _warn_of_harm(metrics, self.settings)
        say(f"The run is in {folder.path}.")
        return metrics

    def _stages(self) -> list[Stage]:
        items, settings, stages = self.task.train, self.settings, []
        if settings.pretrains:
            stages.append(Stage.pretraining(items, settings, self.hardware))
        if self.episodes:
            stages.append(Stage.episodic(items, self.episodes, settings, self.hardware))
        return stages

    def _describe(self) -> RunRecord:
        dataset, settings = self._dataset, self.settings
        local = isinstance(dataset.filesystem, LocalFileSystem)
        shape = settings.model_dump(include={*SHAPE, "dropout"})
        return RunRecord(
            task=dataset.manifest.task,
            dataset=dataset.root if local else dataset.filesystem.unstrip_protocol(dataset.root),
            splits=self.task.fingerprints,
            episodes=self.episodes.digest if self.episodes else None,
            init=self._init.as_origin() if self._init else None,
            model=ModelConfig(
                name=shape.pop("model"),
                vocabulary_size=len(self.task.vocabulary),
                feature_dim=dataset.manifest.feature_dim,
                **shape,
            ),
            settings=settings.model_copy(update={"precision": self.hardware.precision}).decisive(),
            environment={
                "primprep": version("primprep"),
                "torch": str(torch.__version__),
                "device": self.hardware.device.type,
                "threads": torch.get_num_threads(),
            },
        )

    def _choose_folder(self) -> RunFolder:
        settings, root = self.settings, Path(self._dataset.root)
        name = f"{root.name}-{settings.model}-{settings.method}-seed{settings.seed}"
        path = settings.out or Path("runs", name)
        refuse_inside_dataset(path, self._dataset)
        if settings.init and path.resolve() == settings.init.resolve() and settings.out:
            raise PrimError(f"{path} is the run that --init starts from. Choose another --out.")
        return RunFolder(path) if settings.out else RunFolder.create_numbered(path)


def evaluate(settings: EvalSettings) -> Metrics:
    hardware = Hardware.choose(settings.device, settings.workers)
    folder = RunFolder(settings.run)
    record = folder.read_record()
    if record.outcome:
        folder.verify(record.outcome)
    else:
        warn(f"{folder.path} has not finished: scoring the checkpoint that it has kept so far.")
    config = record.model
    model = build_model(config).to(hardware.device)

    dataset = Dataset(settings.dataset) if settings.dataset else _find_dataset(record)
    if dataset.manifest.task != record.task:
        raise PrimError(f"{dataset.root} is not a {record.task} dataset, as the run's was.")
    view = View(config.max_tokens, config.max_regions, config.visual_input)
    task = CompositionTask(dataset, view, hardware, folder.read_vocabulary())
    remedy = "Name the run's own dataset with --dataset, or train on this one."
    _refuse_other_data(record, task.fingerprints, dataset, remedy)
    return task.metrics(*_answers(task, model, folder))


def refuse_inside_dataset(out: Path, dataset: Dataset) -> None:
    if out.resolve().is_relative_to(Path(dataset.root).resolve()):
        raise PrimError(f"{out} lies inside the dataset {dataset.root}. Choose an --out elsewhere.")


def _answers(
    task: CompositionTask, model: nn.Module, folder: RunFolder
) -> tuple[Answers, Answers | None]:
    """Those of the run's checkpoint, and of the pre-trained model if it trained on episodes."""
    folder.load_checkpoint(model)
    final = task.answers(model)
    if not folder.has_pretrained():
        return final, None
    folder.load_pretrained(model)
    return final, task.answers(model)


def _warn_of_harm(metrics: Metrics, settings: RunSettings) -> None:
    if metrics["val"].get("cross_entropy_change", 0) > 0:
        before, after = (metrics[split]["cross_entropy"] for split in (f"{PRETRAINED}val", "val"))
        warn(
            f"{settings.method} made val worse: its cross-entropy rose from {before:.4f} to "
            f"{after:.4f}. Both models are reported."
        )


def _find_dataset(record: RunRecord) -> Dataset:
    try:
        return Dataset(record.dataset)
    except PrimError as error:
        raise PrimError(f"{error} If the run's dataset has moved, give --dataset.") from error


def _refuse_other_data(
    record: RunRecord, found: dict[str, Fingerprint], dataset: Dataset, remedy: str
) -> None:
    for split, now in found.items():
        then = record.splits.get(split)
        if now != then:
            part = "features" if then and then.items == now.items else "items"
            raise PrimError(
                f"The {split} {part} of {dataset.root} differ from those that the run used. "
                f"{remedy}"
            )

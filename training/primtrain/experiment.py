"""`run` and `eval`: the data, a model, an objective, the loop and a run folder, put together."""

from importlib.metadata import version
from pathlib import Path

import torch
from fsspec.implementations.local import LocalFileSystem
from torch import nn

from primschema import Dataset, PrimError
from primschema.hashing import draw
from primschema.support.console import say, warn
from primtrain.compositions import CompositionTask
from primtrain.data.fingerprint import Fingerprint
from primtrain.evaluation import Metrics
from primtrain.hardware import Hardware
from primtrain.loop import Plan, Trainer
from primtrain.models import ModelConfig, build_model
from primtrain.runs import RunFolder, RunRecord
from primtrain.settings import EvalSettings, RunSettings

_WEIGHT_DECAY = 0.01


def run(settings: RunSettings) -> Metrics:
    hardware = Hardware.choose(settings.device, settings.workers, settings.precision)
    dataset = Dataset(settings.dataset)
    task = CompositionTask(dataset, settings.max_tokens, settings.max_regions, hardware)
    plan = Plan(
        settings.epochs_for(len(task.train)),
        settings.schedule,
        settings.clip_norm,
        settings.patience,
    )
    record = _describe(settings, dataset, task, plan, hardware)
    # Seeds the initial weights and the dropout. Order and masks use no generator.
    torch.manual_seed(draw(settings.seed, "torch"))
    model = build_model(record.model).to(hardware.device)

    folder = _choose_folder(settings, dataset)
    with folder.start(record, task.vocabulary, settings.overwrite):
        say(
            f"Training {settings.model} ({sum(p.numel() for p in model.parameters()):,} weights) "
            f"on {len(task.train):,} items of {record.dataset}, on {hardware.device} in "
            f"{hardware.precision}, into {folder.path}."
        )
        objective = task.objective(settings.method, settings.batch_size, settings.seed)
        optimizer = _adamw(model, settings.learning_rate)
        validation = task.validation()
        epoch = Trainer(model, objective, optimizer, plan, hardware, folder).fit(validation)

        folder.load_checkpoint(model)
        metrics = task.score(model)
        chosen_by = f"val {validation.criterion}" if validation else "being the last"
        folder.finish(record, metrics, epoch, chosen_by)
    say(f"Scored epoch {epoch}, chosen by {chosen_by}. The run is in {folder.path}.")
    return metrics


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
    folder.load_checkpoint(model)

    dataset = Dataset(settings.dataset) if settings.dataset else _find_dataset(record)
    task = CompositionTask(
        dataset, config.max_tokens, config.max_regions, hardware, folder.read_vocabulary()
    )
    _refuse_other_data(record.splits, task.fingerprints, dataset)
    return task.score(model)


def _describe(
    settings: RunSettings, dataset: Dataset, task: CompositionTask, plan: Plan, hardware: Hardware
) -> RunRecord:
    local = isinstance(dataset.filesystem, LocalFileSystem)
    return RunRecord(
        task=dataset.manifest.task,
        dataset=dataset.root if local else dataset.filesystem.unstrip_protocol(dataset.root),
        splits=task.fingerprints,
        model=ModelConfig(
            name=settings.model,
            vocabulary_size=len(task.vocabulary),
            feature_dim=dataset.manifest.feature_dim,
            max_tokens=settings.max_tokens,
            max_regions=settings.max_regions,
            width=settings.width,
            depth=settings.depth,
            heads=settings.heads,
            dropout=settings.dropout,
        ),
        settings=settings.decisive() | {"epochs": plan.epochs, "precision": hardware.precision},
        environment={
            "primprep": version("primprep"),
            "torch": str(torch.__version__),
            "device": hardware.device.type,
            "threads": torch.get_num_threads(),
        },
    )


def _choose_folder(settings: RunSettings, dataset: Dataset) -> RunFolder:
    root = Path(dataset.root)
    name = f"{root.name}-{settings.model}-{settings.method}-seed{settings.seed}"
    path = settings.out or Path("runs", name)
    if path.resolve().is_relative_to(root.resolve()):
        raise PrimError(f"{path} lies inside the dataset {root}. Choose an --out elsewhere.")
    return RunFolder(path) if settings.out else RunFolder.create_numbered(path)


def _adamw(model: nn.Module, learning_rate: float) -> torch.optim.Optimizer:
    """As in BERT, biases and normalisation gains do not decay."""
    groups = [
        {"params": [p for p in model.parameters() if p.ndim > 1], "weight_decay": _WEIGHT_DECAY},
        {"params": [p for p in model.parameters() if p.ndim <= 1], "weight_decay": 0.0},
    ]
    return torch.optim.AdamW(groups, learning_rate, fused=True)


def _find_dataset(record: RunRecord) -> Dataset:
    try:
        return Dataset(record.dataset)
    except PrimError as error:
        raise PrimError(f"{error} If the run's dataset has moved, give --dataset.") from error


def _refuse_other_data(
    used: dict[str, Fingerprint], found: dict[str, Fingerprint], dataset: Dataset
) -> None:
    for split, now in found.items():
        then = used.get(split)
        if now != then:
            part = "features" if then and then.items == now.items else "items"
            raise PrimError(
                f"The {split} {part} of {dataset.root} differ from those that the run used. "
                "Name the run's own dataset with --dataset, or train on this one."
            )

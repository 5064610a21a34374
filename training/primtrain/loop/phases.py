"""The stages of a run: ordinary epochs, then training on episodes. A run has either, or both."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any

import torch
from torch import nn

from primtrain.data.episodes import Episodes
from primtrain.loop.hardware import Hardware
from primtrain.loop.trainer import Plan, Recorder, Trainer
from primtrain.objectives import Objective, find_method
from primtrain.runs.resolution import uses_items
from primtrain.settings import RunSettings
from primtrain.tasks.task import AnyTask


@dataclass(frozen=True)
class Stage:
    objective: Objective[Any, Any]
    plan: Plan
    learning_rate: float
    weight_decay: float
    hardware: Hardware

    def trainer(self, model: nn.Module, recorder: Recorder) -> Trainer:
        groups = _parameter_groups(model, self.weight_decay)
        optimizer = torch.optim.AdamW(groups, self.learning_rate, fused=True)
        return Trainer(model, self.objective, optimizer, self.plan, self.hardware, recorder)


def plan_phases(
    task: AnyTask, episodes: Episodes | None, settings: RunSettings, hardware: Hardware
) -> Iterator[Stage]:
    assert settings.method and settings.epochs
    kind, items = task.benchmark.dataset.manifest.task, task.items(task.benchmark.train)
    if uses_items(settings):
        method = "pretrain" if episodes else settings.method
        objective = find_method(kind, method)(items, settings)
        plan = _plan(method, settings.epochs, settings)
        yield Stage(objective, plan, settings.learning_rate, settings.weight_decay, hardware)
    if episodes:
        assert settings.meta_epochs
        yield Stage(
            find_method(kind, settings.method)(items, episodes, settings),
            _plan(settings.method, settings.meta_epochs, settings),
            settings.meta_learning_rate,
            settings.weight_decay,
            # bf16 has 8 bits of precision, and would round most of an inner step away.
            replace(hardware, precision="fp32"),
        )


def _plan(name: str, epochs: int, settings: RunSettings) -> Plan:
    shared = {"schedule", "clip_norm", "patience", "seed", "snapshot_seconds"}
    return Plan(name, epochs, **settings.model_dump(include=shared))


def _parameter_groups(model: nn.Module, weight_decay: float) -> list[dict[str, Any]]:
    """The model's own; or, as in BERT, no decay of biases and normalisation gains."""
    if own_groups := getattr(model, "parameter_groups", None):
        return list(own_groups(weight_decay))
    return [
        {"params": [p for p in model.parameters() if p.ndim > 1], "weight_decay": weight_decay},
        {"params": [p for p in model.parameters() if p.ndim <= 1], "weight_decay": 0.0},
    ]

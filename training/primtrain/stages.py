"""The stages of a run: pre-training, then training on episodes. A run has either, or both."""

from dataclasses import dataclass, replace
from typing import Any, Self

import torch
from torch import nn

from primschema.hashing import draw
from primtrain.data.episodes import Episodes
from primtrain.data.pairs import PairItems
from primtrain.hardware import Hardware
from primtrain.loop import Plan, Recorder, Trainer, Validation
from primtrain.objectives import Objective, find_method
from primtrain.settings import RunSettings

_WEIGHT_DECAY = 0.01


@dataclass(frozen=True)
class Stage:
    objective: Objective[Any]
    plan: Plan
    learning_rate: float
    hardware: Hardware
    dropout_seed: int | None = None
    """None goes on from the generator that drew the initial weights."""

    @classmethod
    def pretraining(cls, items: PairItems, settings: RunSettings, hardware: Hardware) -> Self:
        assert settings.epochs
        objective = find_method("pretrain")(items, settings.batch_size, settings.seed, hardware)
        plan = _plan("pretrain", settings.epochs, settings)
        return cls(objective, plan, settings.learning_rate, hardware)

    @classmethod
    def episodic(
        cls, items: PairItems, episodes: Episodes, settings: RunSettings, hardware: Hardware
    ) -> Self:
        assert settings.method and settings.meta_epochs
        # bf16 has 8 bits of precision, and would round most of an inner step away.
        hardware = replace(hardware, precision="fp32")
        return cls(
            find_method(settings.method)(items, episodes, settings, hardware),
            _plan(settings.method, settings.meta_epochs, settings),
            settings.meta_learning_rate,
            hardware,
            # So that the stage is the same after --init as after the run's own pre-training.
            dropout_seed=draw(settings.seed, "episodes"),
        )

    def fit(self, model: nn.Module, validation: Validation | None, recorder: Recorder) -> int:
        """Train, and return the epoch of the checkpoint kept."""
        if self.dropout_seed is not None:
            torch.manual_seed(self.dropout_seed)
        optimizer = _adamw(model, self.learning_rate)
        trainer = Trainer(model, self.objective, optimizer, self.plan, self.hardware, recorder)
        return trainer.fit(validation)


def _plan(name: str, epochs: int, settings: RunSettings) -> Plan:
    return Plan(name, epochs, settings.schedule, settings.clip_norm, settings.patience)


def _adamw(model: nn.Module, learning_rate: float) -> torch.optim.Optimizer:
    """As in BERT, biases and normalisation gains do not decay."""
    groups = [
        {"params": [p for p in model.parameters() if p.ndim > 1], "weight_decay": _WEIGHT_DECAY},
        {"params": [p for p in model.parameters() if p.ndim <= 1], "weight_decay": 0.0},
    ]
    return torch.optim.AdamW(groups, learning_rate, fused=True)

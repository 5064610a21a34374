"""The phases of a run: epochs over the items, then epochs over episodes. It has one or both."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from typing import Any

import torch
from torch import nn

from primtrain.data.batcher import Batcher
from primtrain.data.episodes import Episodes
from primtrain.data.streaming.training import TrainingStream
from primtrain.loop.hardware import Hardware
from primtrain.loop.trainer import Plan, Recorder, Stream, Trainer
from primtrain.objectives import Hyperparameters, Method, Objective
from primtrain.objectives.supervised import Supervised


@dataclass(frozen=True)
class Phase:
    objective: Objective[Any, Any]
    plan: Plan
    learning_rate: float
    weight_decay: float
    hardware: Hardware
    stream: Stream | None = None

    def trainer(self, model: nn.Module, recorder: Recorder) -> Trainer:
        groups = _parameter_groups(model, self.weight_decay)
        optimizer = torch.optim.AdamW(groups, self.learning_rate, fused=True)
        return Trainer(
            model, self.objective, optimizer, self.plan, self.hardware, recorder, self.stream
        )


def plan_phases(
    method: Method,
    batcher: Batcher[Any],
    episodes: Episodes | None,
    values: Hyperparameters,
    hardware: Hardware,
    *,
    from_scratch: bool,
    streaming: Mapping[str, Any] | None = None,
) -> Iterator[Phase]:
    """`streaming` has the keywords of `ShardStream`, if the items are to be streamed."""
    if method.uses_items(from_scratch):
        first = method.pretraining or method
        plan = _plan(first.name, values.epochs, values)
        objective, load = first.objective(batcher, values), None
        if streaming is not None:
            assert isinstance(objective, Supervised)
            options = {"seed": values.seed, "masks": objective.with_masks, **streaming}
            objective.sampler = stream = TrainingStream(batcher, values.batch_size, **options)
            load = stream.load
        yield Phase(objective, plan, values.learning_rate, values.weight_decay, hardware, load)
    if method.uses_episodes:
        yield Phase(
            method.objective(batcher, episodes, values),
            _plan(method.name, values.meta_epochs, values),
            values.meta_learning_rate,
            values.weight_decay,
            # bf16 has 8 bits of precision, and would round most of an inner step away.
            replace(hardware, precision="fp32"),
        )


def _plan(name: str, epochs: int, values: Hyperparameters) -> Plan:
    shared = {"schedule", "clip_norm", "patience", "seed", "snapshot_seconds"}
    return Plan(name, epochs, **values.model_dump(include=shared))


def _parameter_groups(model: nn.Module, weight_decay: float) -> list[dict[str, Any]]:
    """The model's own groups, if it has any. Otherwise, as in BERT, only matrices decay."""
    if own_groups := getattr(model, "parameter_groups", None):
        return list(own_groups(weight_decay))
    return [
        {"params": [p for p in model.parameters() if p.ndim > 1], "weight_decay": weight_decay},
        {"params": [p for p in model.parameters() if p.ndim <= 1], "weight_decay": 0.0},
    ]

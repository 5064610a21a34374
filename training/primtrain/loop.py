"""The one training loop. It knows nothing of tasks, models or where results are kept."""

import math
import time
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import torch
from torch import nn
from torch.optim.lr_scheduler import LambdaLR

from primschema import PrimError
from primschema.support.console import progress, say
from primtrain.hardware import Hardware
from primtrain.objectives import Objective

_WARMUP_SHARE = 0.05
_STEPS_PER_LOG_LINE = 20


@dataclass(frozen=True)
class Plan:
    name: str
    epochs: int
    schedule: str
    clip_norm: float
    patience: int
    """Epochs without a better validation score before stopping; 0 never stops."""


@dataclass(frozen=True)
class Validation:
    """Scores a model on held-back data. The lowest value of `criterion` wins."""

    score: Callable[[nn.Module], dict[str, float]]
    criterion: str


@dataclass(frozen=True)
class Recorder:
    log: Callable[[str, int, int, dict[str, float]], None]
    """Takes the kind of event, the epoch, the step and the figures."""
    save_checkpoint: Callable[[nn.Module, int], None]
    """Takes the model and the epoch."""


class Trainer:
    def __init__(
        self,
        model: nn.Module,
        objective: Objective[Any],
        optimizer: torch.optim.Optimizer,
        plan: Plan,
        hardware: Hardware,
        recorder: Recorder,
    ) -> None:
        self._model = model
        self._objective = objective
        self._optimizer = optimizer
        self._plan = plan
        self._hardware = hardware
        self._recorder = recorder
        steps = plan.epochs * objective.steps_per_epoch
        self._scheduler = LambdaLR(optimizer, lambda step: rate_factor(plan.schedule, step, steps))
        self._step = 0

    def fit(self, validation: Validation | None) -> int:
        """Train, and return the epoch of the checkpoint kept: the best, or else the last."""
        plan = self._plan
        best, kept_epoch = math.inf, 0
        for epoch in range(1, plan.epochs + 1):
            started = time.monotonic()
            figures = {"loss": self._train_epoch(epoch)}
            summary = f"{self._label(epoch)}: loss {figures['loss']:.4f}"
            keep = True
            if validation:
                scores = validation.score(self._model.eval())
                figures |= {f"val_{name}": value for name, value in scores.items()}
                value = scores[validation.criterion]
                summary += f", val {validation.criterion} {value:.4f}"
                keep, best = value < best, min(value, best)
            if keep:
                self._recorder.save_checkpoint(self._model, epoch)
                kept_epoch = epoch

            seconds = round(time.monotonic() - started, 1)
            figures |= {"kept": keep, "seconds": seconds}
            self._recorder.log("epoch", epoch, self._step, figures)
            say(f"{summary}, {seconds} s{' (kept)' if keep else ''}")
            if 0 < plan.patience <= epoch - kept_epoch and epoch < plan.epochs:
                say(f"Stopping early: val has not improved since epoch {kept_epoch}.")
                break
        return kept_epoch

    def _train_epoch(self, epoch: int) -> float:
        """Return the mean of the steps' losses."""
        self._model.train()
        steps = self._objective.steps_per_epoch
        total = 0.0
        with progress(self._label(epoch), steps) as advance:
            for batch in self._objective.batches(epoch):
                total += self._train_step(batch, epoch)
                advance(1)
        return total / steps

    def _train_step(self, batch: object, epoch: int) -> float:
        self._step += 1
        self._optimizer.zero_grad()
        terms = []
        with self._hardware.autocast():
            for term in self._objective.losses(self._model, batch):
                with self._hardware.autocast(enabled=False):
                    term.backward()
                terms.append(term.detach())
        norm = nn.utils.clip_grad_norm_(self._model.parameters(), self._plan.clip_norm)

        figures = {"loss": torch.stack(terms).sum().item(), "gradient_norm": norm.item()}
        for name, value in figures.items():
            if not math.isfinite(value):
                raise PrimError(
                    f"Training stopped at step {self._step}, in {self._label(epoch)}: the "
                    f"{name.replace('_', ' ')} is {value}. Lower the learning rates, use "
                    "--precision fp32, or check that the dataset's features are finite."
                )
        if self._step % _STEPS_PER_LOG_LINE == 0:
            figures["learning_rate"] = float(self._scheduler.get_last_lr()[0])
            self._recorder.log("step", epoch, self._step, figures)
        self._optimizer.step()
        self._scheduler.step()
        return figures["loss"]

    def _label(self, epoch: int) -> str:
        return f"{self._plan.name} epoch {epoch}/{self._plan.epochs}"


def rate_factor(schedule: str, step: int, steps: int) -> float:
    """The share of the peak learning rate at `step`, which counts from 0."""
    if schedule == "constant":
        return 1.0
    warmup = math.ceil(_WARMUP_SHARE * steps)
    return min((step + 1) / warmup, (steps - step) / (steps - warmup + 1))

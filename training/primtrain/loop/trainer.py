"""The training loop that every task and method shares."""

import math
import time
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, replace
from itertools import islice
from typing import Any

import torch
from torch import Tensor, nn

from primschema import PrimError
from primschema._shared.console import progress, say
from primschema.hashing import draw
from primtrain.data.loading import load_batches
from primtrain.loop.hardware import Hardware
from primtrain.loop.snapshots import (
    Progress,
    Snapshot,
    Tensors,
    load_optimizer_state,
    optimizer_state_of,
    weights_of,
)
from primtrain.objectives import Objective
from primtrain.objectives.method import Staged

_WARMUP_SHARE = 0.05
_STEPS_PER_LOG_LINE = 20

Stream = Callable[[int, int, Hardware], Iterator[Any]]
"""Takes an epoch and a step. Gives the batches of the objective's steps from there on."""
_LoadedPart = tuple[int, float, object]
"""A part's number within its step, its weight, and its batch."""


@dataclass(frozen=True)
class Plan:
    """The length and the schedule of one phase of training."""

    name: str
    epochs: int
    schedule: str
    clip_norm: float
    patience: int
    """Epochs without a better validation score before stopping; 0 never stops."""
    seed: int = 0
    snapshot_seconds: float = math.inf
    """The time between snapshots within an epoch. Every epoch also ends with one."""


@dataclass(frozen=True)
class Validation:
    """Scores a model on held-back data. The best value of `criterion` wins."""

    score: Callable[[nn.Module], dict[str, float]]
    criterion: str
    higher_is_better: bool = False


class Recorder:
    """Receives the loop's logs and weights. This base class discards them."""

    def log(self, event: str, epoch: int, step: int, figures: dict[str, float]) -> None: ...

    def save_checkpoint(self, weights: Tensors, epoch: int) -> None: ...

    def save_snapshot(self, take: Callable[[], Snapshot]) -> None: ...


class Trainer:
    def __init__(
        self,
        model: nn.Module,
        objective: Objective[Any, Any],
        optimizer: torch.optim.Optimizer,
        plan: Plan,
        hardware: Hardware,
        recorder: Recorder,
        stream: Stream | None = None,
    ) -> None:
        self._stream = stream
        self._model = model
        self._objective = objective
        self._optimizer = optimizer
        self._plan = plan
        self._hardware = hardware
        self._recorder = recorder
        self._peak_rates = [group["lr"] for group in optimizer.param_groups]
        self._progress = Progress()
        self._kept: Tensors = {}
        self._last_snapshot = time.monotonic()

    def resume(self, snapshot: Snapshot) -> None:
        self._progress, self._kept = snapshot.progress, snapshot.kept
        self._model.load_state_dict(snapshot.weights)
        load_optimizer_state(self._optimizer, snapshot.optimizer_state)

    def fit(self, validation: Validation | None) -> int:
        """Train, then restore and return the best epoch. With no validation, that is the last."""
        plan, now = self._plan, self._progress
        self._hardware.ranks.broadcast_weights(self._model)
        while now.epochs < plan.epochs:
            if 0 < plan.patience <= now.epochs - now.kept_epoch:
                say(f"Stopping early: val has not improved since epoch {now.kept_epoch}.")
                break
            started = time.monotonic()
            loss = self._train_epoch()
            # Running statistics, such as a BatchNorm's, differ between the ranks by now.
            self._hardware.ranks.broadcast_weights(self._model)
            self._end_epoch(loss, validation, started)
        self._model.load_state_dict(self._kept)
        self._recorder.save_checkpoint(self._kept, now.kept_epoch)
        return now.kept_epoch

    def _train_epoch(self) -> float:
        """Take the steps that the epoch has left, and return the mean of all its steps' losses."""
        objective, ranks, now = self._objective, self._hardware.ranks, self._progress
        steps = objective.steps(now.epochs, ranks.count)
        done = now.steps - now.epochs * objective.steps_per_epoch
        own = [ranks.share(list(enumerate(parts))) for parts in steps[done:]]
        if self._stream:
            batches = self._stream(now.epochs, done, self._hardware)
        else:
            requests = [part.request for parts in own for _, part in parts]
            batches = load_batches(objective.load, requests, self._hardware)
        self._model.train()
        with progress(self._label(), len(own)) as advance:
            for parts in own:
                loaded = zip(parts, islice(batches, len(parts)), strict=True)
                self._train_step((number, part.weight, batch) for (number, part), batch in loaded)
                if time.monotonic() - self._last_snapshot >= self._plan.snapshot_seconds:
                    self._save_snapshot()
                advance(1)
        return now.loss_sum / objective.steps_per_epoch

    def _train_step(self, parts: Iterable[_LoadedPart]) -> None:
        objective, now = self._objective, self._progress
        losses = objective.losses(now.epochs) if isinstance(objective, Staged) else [objective.loss]
        parts = list(parts) if losses[1:] else parts
        updates = [self._update(loss_of, parts) for loss_of in losses]
        figures = updates[-1] | {"loss": sum(update["loss"] for update in updates)}
        now.steps += 1
        now.loss_sum += figures["loss"]
        if now.steps % _STEPS_PER_LOG_LINE == 0:
            self._recorder.log("step", now.epochs + 1, now.steps, figures)

    def _update(
        self, loss_of: Callable[[nn.Module, Any], Tensor], parts: Iterable[_LoadedPart]
    ) -> dict[str, float]:
        model, plan, now = self._model, self._plan, self._progress
        self._optimizer.zero_grad()
        loss = torch.zeros((), device=self._hardware.device)
        for number, weight, batch in parts:
            # Seeding each step gives a resumed run the same dropout, with no state to save.
            self._hardware.seed(draw(plan.seed, "dropout", plan.name, now.steps, number))
            with self._hardware.autocast():
                term = weight * loss_of(model, batch)
            term.backward()
            loss += term.detach()
        loss = self._hardware.ranks.sum_gradients(model.parameters(), loss)
        norm = nn.utils.clip_grad_norm_(model.parameters(), plan.clip_norm)
        figures = {"loss": loss.item(), "gradient_norm": norm.item()}
        self._require_finite(figures)

        total = plan.epochs * self._objective.steps_per_epoch
        factor = rate_factor(plan.schedule, now.steps, total)
        for group, peak in zip(self._optimizer.param_groups, self._peak_rates, strict=True):
            group["lr"] = peak * factor
        self._optimizer.step()
        return figures | {"learning_rate": self._peak_rates[0] * factor}

    def _end_epoch(self, loss: float, validation: Validation | None, started: float) -> None:
        now = self._progress
        figures, summary, keep = {"loss": loss}, f"{self._label()}: loss {loss:.4f}", True
        if validation:
            scores = validation.score(self._model.eval())
            figures |= {f"val_{name}": value for name, value in scores.items()}
            value = scores[validation.criterion]
            summary += f", val {validation.criterion} {value:.4f}"
            error = -value if validation.higher_is_better else value
            keep = now.least_error is None or error < now.least_error
            warmup = self._objective.warmup_epochs if isinstance(self._objective, Staged) else 0
            if keep and now.epochs >= warmup:
                now.least_error = error
        now.epochs, now.loss_sum = now.epochs + 1, 0.0
        if keep:
            self._kept, now.kept_epoch = weights_of(self._model), now.epochs
            self._recorder.save_checkpoint(self._kept, now.epochs)

        seconds = round(time.monotonic() - started, 1)
        figures |= {"kept": keep, "seconds": seconds}
        self._recorder.log("epoch", now.epochs, now.steps, figures)
        self._save_snapshot()
        say(f"{summary}, {seconds} s{' (kept)' if keep else ''}")

    def _save_snapshot(self) -> None:
        self._recorder.save_snapshot(self._take_snapshot)
        self._last_snapshot = time.monotonic()

    def _take_snapshot(self) -> Snapshot:
        weights, state = weights_of(self._model), optimizer_state_of(self._optimizer)
        return Snapshot(replace(self._progress), weights, self._kept, state)

    def _require_finite(self, figures: dict[str, float]) -> None:
        for name, value in figures.items():
            if not math.isfinite(value):
                raise PrimError(
                    f"Training stopped at step {self._progress.steps + 1}, in {self._label()}: the "
                    f"{name.replace('_', ' ')} is {value}. Lower the learning rates, use "
                    "`precision='fp32'`, or check that the dataset's features are finite."
                )

    def _label(self) -> str:
        return f"{self._plan.name} epoch {self._progress.epochs + 1}/{self._plan.epochs}"


def rate_factor(schedule: str, step: int, steps: int) -> float:
    """The share of the peak learning rate at `step`, which counts from 0."""
    if schedule == "constant":
        return 1.0
    warmup = math.ceil(_WARMUP_SHARE * steps)
    return min((step + 1) / warmup, (steps - step) / (steps - warmup + 1))

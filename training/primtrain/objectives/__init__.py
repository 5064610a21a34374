"""The training methods. A new one is a class here and a line in METHODS."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from pkgutil import resolve_name
from typing import TYPE_CHECKING, Any, Protocol, TypeVar

if TYPE_CHECKING:
    from torch import Tensor, nn

METHODS = {
    "pretrain": "primtrain.objectives.pretrain:Pretraining",
    "maml": "primtrain.objectives.episodic:Maml",
    "fomaml": "primtrain.objectives.episodic:FirstOrderMaml",
    "reptile": "primtrain.objectives.episodic:Reptile",
    "finetune": "primtrain.objectives.finetune:Finetuning",
}

Batch = TypeVar("Batch")


class Objective(Protocol[Batch]):
    """All that the loop asks of a method. A batch is whatever one step needs."""

    steps_per_epoch: int

    def batches(self, epoch: int) -> Iterable[Batch]:
        """An epoch's batches, on the device. Epochs count from 1."""

    def losses(self, model: nn.Module, batch: Batch) -> Iterable[Tensor]:
        """The terms of a step's loss. Each is back-propagated, and so freed, before the next."""


def find_method(name: str) -> Callable[..., Objective[Any]]:
    method: Callable[..., Objective[Any]] = resolve_name(METHODS[name])
    return method

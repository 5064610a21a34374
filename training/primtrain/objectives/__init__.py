"""The training methods. A new one is a file here and a line in METHODS."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from pkgutil import resolve_name
from typing import TYPE_CHECKING, Any, Protocol, TypeVar

if TYPE_CHECKING:
    from torch import Tensor, nn

METHODS = {
    "pretrain": "primtrain.objectives.pretrain:Pretraining",
}

Batch = TypeVar("Batch")


class Objective(Protocol[Batch]):
    """All that the loop asks of a method. A batch is whatever one step needs."""

    steps_per_epoch: int

    def batches(self, epoch: int) -> Iterable[Batch]:
        """An epoch's batches, on the device. Epochs count from 1."""

    def loss(self, model: nn.Module, batch: Batch) -> Tensor:
        """A scalar whose gradient is the step to take."""


def find_method(name: str) -> Callable[..., Objective[Any]]:
    method: Callable[..., Objective[Any]] = resolve_name(METHODS[name])
    return method

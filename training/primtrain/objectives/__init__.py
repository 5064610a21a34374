"""The training methods. A new one is a class here and a line in METHODS.

It is made with `(items, settings)`. A composition method other than `pretrain` is a second stage,
made with `(items, episodes, settings)`.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from pkgutil import resolve_name
from typing import TYPE_CHECKING, Any, Generic, NamedTuple, Protocol, TypeVar

if TYPE_CHECKING:
    from torch import Tensor, nn

_EFFECT_METHODS = {
    "effects": "primtrain.objectives.supervised:WithEffects",
    "baseline": "primtrain.objectives.supervised:Supervised",
}
METHODS = {
    "compositions": {
        "pretrain": "primtrain.objectives.pretrain:Pretraining",
        "maml": "primtrain.objectives.episodic:Maml",
        "fomaml": "primtrain.objectives.episodic:FirstOrderMaml",
        "reptile": "primtrain.objectives.episodic:Reptile",
        "finetune": "primtrain.objectives.finetune:Finetuning",
    },
    "vqa": _EFFECT_METHODS,
    "tvg": _EFFECT_METHODS,
}


class Weights(NamedTuple):
    """Of the terms that effects add to a model's own loss."""

    invariant: float
    ssl: float
    contrastive: float


PAPER_WEIGHTS = {"tvg": Weights(0.2, 20.0, 0.1), "vqa": Weights(0.3, 30.0, 3.0)}

Request = TypeVar("Request")
Batch = TypeVar("Batch")


class Part(NamedTuple, Generic[Request]):
    """A step's loss is the weighted sum of its parts'. Ranks take the parts in turn."""

    request: Request
    weight: float


class Objective(Protocol[Request, Batch]):
    """All that the loop asks of a method."""

    steps_per_epoch: int

    def steps(self, epoch: int, ranks: int) -> Sequence[Sequence[Part[Request]]]:
        """An epoch, from 0. The ranks decide how a step is divided, and never what it holds."""

    def load(self, request: Request) -> Batch:
        """Runs in the loader's workers."""

    def loss(self, model: nn.Module, batch: Batch) -> Tensor: ...


def find_method(task: str, name: str) -> Callable[..., Objective[Any, Any]]:
    method: Callable[..., Objective[Any, Any]] = resolve_name(METHODS[task][name])
    return method

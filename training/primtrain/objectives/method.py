"""A training method: the objective that the loop runs, and the settings that it uses."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Generic, NamedTuple, Protocol, TypeVar, runtime_checkable

from torch import Tensor, nn

Request = TypeVar("Request")
Batch = TypeVar("Batch")

_ITEM_SETTINGS = {"epochs", "batch_size", "learning_rate", "precision"}
_EPISODE_SETTINGS = {"episodes", "shots", "meta_epochs", "meta_batch_size", "meta_learning_rate"}
_INNER_LOOP_SETTINGS = {"inner_steps", "inner_learning_rate"}
EFFECT_SETTINGS = {"invariant_weight", "ssl_weight", "contrastive_weight"}
EFFECT_SETTINGS |= {"effect_warmup", "effect_variant"}


class Part(NamedTuple, Generic[Request]):
    """A part of a step. The step's loss is the weighted sum of the losses of its parts."""

    request: Request
    weight: float


def weighted_parts(requests: Sequence[Request], terms: Sequence[int]) -> list[Part[Request]]:
    """Weigh each part by its number of loss terms, so that the parts add up to one batch's mean."""
    return [Part(each, count / sum(terms)) for each, count in zip(requests, terms, strict=True)]


class Objective(Protocol[Request, Batch]):
    """The steps of each epoch, how to load a part of a step, and its loss."""

    steps_per_epoch: int

    def steps(self, epoch: int, ranks: int) -> Sequence[Sequence[Part[Request]]]:
        """The steps of an epoch, which counts from 0. The ranks take a step's parts in turn.

        The number of ranks may change how a step is divided, but never which items it holds.
        """

    def load(self, request: Request) -> Batch:
        """Build a part's batch. This runs in the DataLoader's workers."""

    def loss(self, model: nn.Module, batch: Batch) -> Tensor: ...


@runtime_checkable
class Staged(Protocol):
    """An objective whose loss depends on the epoch."""

    warmup_epochs: int
    """The first epochs, which lack a part of the loss, and so cannot give the final checkpoint."""

    def losses(self, epoch: int) -> Sequence[Callable[[nn.Module, Any], Tensor]]:
        """These replace `loss`. The optimiser steps on each in turn, with the same batch."""


@dataclass(frozen=True)
class Method:
    """A value of `method=`."""

    name: str
    objective: Callable[..., Objective[Any, Any]]
    """Takes (batcher, hyperparameters), or (batcher, episodes, hyperparameters) for episodes."""
    pretraining: "Method | None" = None
    """For a method that trains on episodes, the method that trains on the items first."""
    has_inner_loop: bool = False
    uses_effects: bool = False
    defaults: Mapping[str, Any] = field(default_factory=dict)
    """The settings that have another default with this method."""

    @property
    def uses_episodes(self) -> bool:
        return self.pretraining is not None

    def uses_items(self, from_scratch: bool) -> bool:
        """Whether it has epochs over the items. Starting from another run replaces pre-training."""
        return from_scratch or not self.uses_episodes

    def unused_settings(self, from_scratch: bool) -> set[str]:
        groups = [
            (_ITEM_SETTINGS, self.uses_items(from_scratch)),
            (_EPISODE_SETTINGS, self.uses_episodes),
            (_INNER_LOOP_SETTINGS, self.has_inner_loop),
            (EFFECT_SETTINGS, self.uses_effects),
        ]
        return {name for names, is_used in groups if not is_used for name in names}

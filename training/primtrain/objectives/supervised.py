"""Ordinary training: shuffled batches of the training items, and a loss on each."""

import math
from collections.abc import Callable
from typing import Generic

from torch import Tensor, nn

from primtrain.data.batcher import Batcher, Epoch, Request
from primtrain.data.loading import Batch
from primtrain.data.sampler import Order, ShardSampler
from primtrain.data.shuffling import Rows, split_among_ranks
from primtrain.objectives.hyperparameters import Hyperparameters
from primtrain.objectives.method import Part, weighted_parts


class Supervised(Generic[Batch]):
    """Takes its batches from `ShardSampler`. `loss(model, batch)` is a mean over the batch."""

    with_masks = False

    def __init__(
        self,
        batcher: Batcher[Batch],
        values: Hyperparameters,
        loss: Callable[[nn.Module, Batch], Tensor],
    ) -> None:
        self.steps_per_epoch = math.ceil(len(batcher.items) / values.batch_size)
        self._batcher = batcher
        self.sampler: Order = ShardSampler(batcher.items, values.batch_size, seed=values.seed)
        self._seed = values.seed
        self._loss = loss

    def steps(self, epoch: int, ranks: int) -> list[list[Part[Request]]]:
        draws, steps = Epoch(self._seed, epoch, self.with_masks), []
        for batch in self.sampler.global_batches(epoch):
            parts = split_among_ranks(batch, ranks)
            terms = [self._loss_terms(rows, epoch) for rows in parts]
            steps.append(weighted_parts([Request(rows, draws) for rows in parts], terms))
        return steps

    def load(self, request: Request) -> Batch:
        return self._batcher.batch(request)

    def loss(self, model: nn.Module, batch: Batch) -> Tensor:
        return self._loss(model, batch)

    def _loss_terms(self, rows: Rows, epoch: int) -> int:
        """How many terms the loss of these rows is the mean of."""
        return len(rows)

"""Ordinary training: shuffled batches of the training items, and a loss on each."""

import math
from collections.abc import Callable
from functools import partial
from typing import Generic, Literal

from torch import Tensor, nn

from primtrain.data.batcher import Batcher, Epoch, Request
from primtrain.data.effect_batches import EffectBatch
from primtrain.data.loading import Batch
from primtrain.data.sampler import Order, ShardSampler
from primtrain.data.shuffling import Rows, split_among_ranks
from primtrain.data.vocabulary import MASK
from primtrain.objectives.effects import PAPER_WEIGHTS, EffectsObjective, OutputLoss
from primtrain.objectives.hyperparameters import Hyperparameters
from primtrain.objectives.method import Method, Part, weighted_parts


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


class WithEffects(Supervised[EffectBatch]):
    """Adds the losses on the invariant and the equivariant sample to the model's own."""

    with_masks = True

    def __init__(
        self,
        batcher: Batcher[EffectBatch],
        values: Hyperparameters,
        task: Literal["vqa", "tvg"],
        output_loss: OutputLoss,
    ) -> None:
        super().__init__(batcher, values, self._loss_with_effects)
        self._wrap = partial(
            EffectsObjective,
            loss=output_loss,
            task=task,
            mask_token=MASK,
            invariant_weight=values.invariant_weight,
            ssl_weight=values.ssl_weight,
            contrastive_weight=values.contrastive_weight,
            # Our batches have one id for each word, and a check would make the CPU wait for a GPU.
            check=False,
        )

    def _loss_with_effects(self, model: nn.Module, batch: EffectBatch) -> Tensor:
        assert batch.masks
        return self._wrap(model)(*batch.inputs, labels=batch.labels, masks=batch.masks)


def effect_methods(task: Literal["vqa", "tvg"], output_loss: OutputLoss) -> tuple[Method, Method]:
    """Training with effects, and its baseline, which uses only the model's own loss."""

    def own_loss(model: nn.Module, batch: EffectBatch) -> Tensor:
        return output_loss(model(*batch.inputs), batch.labels)

    weights = {f"{term}_weight": weight for term, weight in PAPER_WEIGHTS[task]._asdict().items()}
    with_effects = partial(WithEffects, task=task, output_loss=output_loss)
    return (
        Method("effects", with_effects, uses_effects=True, defaults=weights),
        Method("baseline", partial(Supervised, loss=own_loss)),
    )

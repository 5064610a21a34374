"""MetaVL's pre-training: predict a pair's modifier, its noun, or both."""

import math
from collections.abc import Sequence

from torch import Tensor, nn
from torch.nn import functional as F

from primtrain.data.draws import cut_batches, divide, epoch_masks, epoch_order
from primtrain.data.pairs import PairBatch, PairItems, PairRequest
from primtrain.objectives import Part
from primtrain.settings import RunSettings


def word_loss(model: nn.Module, batch: PairBatch) -> Tensor:
    """The mean cross-entropy of the hidden words."""
    return F.cross_entropy(model(batch.inputs), batch.labels)


def by_hidden_words(requests: Sequence[PairRequest]) -> list[Part[PairRequest]]:
    """Parts whose losses add up to that of one batch."""
    counts = [int(request.targets.sum()) for request in requests]
    return [Part(each, count / sum(counts)) for each, count in zip(requests, counts, strict=True)]


class Pretraining:
    def __init__(self, items: PairItems, settings: RunSettings) -> None:
        self.steps_per_epoch = math.ceil(len(items) / settings.batch_size)
        self._items = items
        self._batch_size = settings.batch_size
        self._seed = settings.seed

    def steps(self, epoch: int, ranks: int) -> list[list[Part[PairRequest]]]:
        order = epoch_order(self._items.keys, self._seed, epoch)
        targets = epoch_masks(self._items.keys, self._seed, epoch)
        return [
            by_hidden_words([PairRequest(rows, targets[rows]) for rows in divide(batch, ranks)])
            for batch in cut_batches(order, self._batch_size)
        ]

    def load(self, request: PairRequest) -> PairBatch:
        return self._items.batch(request)

    def loss(self, model: nn.Module, batch: PairBatch) -> Tensor:
        return word_loss(model, batch)

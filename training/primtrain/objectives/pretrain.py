"""MetaVL's pre-training: predict a pair's modifier, its noun, or both."""

import math
from collections.abc import Iterator

from torch import Tensor, nn
from torch.nn import functional as F

from primtrain.data.draws import epoch_masks, epoch_order
from primtrain.data.pairs import PairBatch, PairItems
from primtrain.hardware import Hardware


def word_loss(model: nn.Module, batch: PairBatch) -> Tensor:
    """The mean cross-entropy of the hidden words."""
    return F.cross_entropy(model(batch.inputs), batch.labels)


class Pretraining:
    def __init__(self, items: PairItems, batch_size: int, seed: int, hardware: Hardware) -> None:
        self.steps_per_epoch = math.ceil(len(items) / batch_size)
        self._items = items
        self._batch_size = batch_size
        self._seed = seed
        self._hardware = hardware

    def batches(self, epoch: int) -> Iterator[PairBatch]:
        order = epoch_order(self._items.ids, self._seed, epoch)
        targets = epoch_masks(self._items.ids, self._seed, epoch)
        return self._items.batches(order, targets, self._batch_size, self._hardware)

    def losses(self, model: nn.Module, batch: PairBatch) -> Iterator[Tensor]:
        yield word_loss(model, batch)

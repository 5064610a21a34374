"""MetaVL's pre-training: predict a pair's modifier, its noun, or both."""

from torch import Tensor, nn
from torch.nn import functional as F

from primschema.counters import item_keys
from primtrain.data.masks import pair_masks
from primtrain.data.pair_batches import PairBatch, PairBatcher
from primtrain.data.shuffling import Rows
from primtrain.objectives import Hyperparameters
from primtrain.objectives.supervised import Supervised


def word_loss(model: nn.Module, batch: PairBatch) -> Tensor:
    """The mean cross-entropy of the hidden words."""
    return F.cross_entropy(model(batch.inputs), batch.labels)


class Pretraining(Supervised[PairBatch]):
    with_masks = True

    def __init__(self, batcher: PairBatcher, values: Hyperparameters) -> None:
        super().__init__(batcher, values, word_loss)
        self._keys = item_keys(batcher.items.item_ids)

    def _loss_terms(self, rows: Rows, epoch: int) -> int:
        return int(pair_masks(self._keys[rows], self._seed, epoch).sum())

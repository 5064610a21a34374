"""The control for meta-training: ordinary training on exactly the same items."""

import math

import numpy as np
from torch import Tensor, nn

from primtrain.data.episodes import Episodes
from primtrain.data.pair_batches import PairBatch, PairBatcher, PairRequest
from primtrain.data.shuffling import cut_batches, shuffled
from primtrain.objectives.hyperparameters import Hyperparameters
from primtrain.objectives.method import Part, weighted_parts
from primtrain.objectives.pretrain import word_loss


class Finetuning:
    """Shuffles the episodes' items and masks across episodes, and takes as many steps as MAML."""

    def __init__(self, batcher: PairBatcher, episodes: Episodes, values: Hyperparameters) -> None:
        self.steps_per_epoch = math.ceil(len(episodes) / values.meta_batch_size)
        self._batcher = batcher
        self._episodes = episodes
        self._batch_size = values.meta_batch_size
        self._seed = values.seed

    def steps(self, epoch: int, ranks: int) -> list[list[Part[PairRequest]]]:
        """Each part of a step is the size of one episode, which limits the memory used."""
        rows, targets = self._episodes.everything()
        parts = shuffled(len(rows), self._seed, epoch).reshape(len(self._episodes), -1)
        steps = []
        for batch in cut_batches(np.arange(len(parts)), self._batch_size):
            requests = [PairRequest(rows[part], targets[part]) for part in parts[batch]]
            steps.append(weighted_parts(requests, [int(each.targets.sum()) for each in requests]))
        return steps

    def load(self, request: PairRequest) -> PairBatch:
        return self._batcher.batch_hiding(request)

    def loss(self, model: nn.Module, batch: PairBatch) -> Tensor:
        return word_loss(model, batch)

"""The control for meta-training: ordinary training on the very same items."""

import math

import numpy as np

from primtrain.data.draws import cut_batches, shuffled
from primtrain.data.episodes import Episodes
from primtrain.data.pairs import PairItems, PairRequest
from primtrain.objectives import Part
from primtrain.objectives.pretrain import Pretraining, by_hidden_words
from primtrain.settings import RunSettings


class Finetuning(Pretraining):
    """The episodes' items and masks, shuffled across episodes, in as many steps as MAML takes."""

    def __init__(self, items: PairItems, episodes: Episodes, settings: RunSettings) -> None:
        super().__init__(items, settings)
        self.steps_per_epoch = math.ceil(len(episodes) / settings.meta_batch_size)
        self._batch_size = settings.meta_batch_size
        self._episodes = episodes

    def steps(self, epoch: int, ranks: int) -> list[list[Part[PairRequest]]]:
        """A step comes in parts of an episode's size, which bounds the memory that it takes."""
        rows, targets = self._episodes.everything()
        parts = shuffled(len(rows), self._seed, epoch).reshape(len(self._episodes), -1)
        return [
            by_hidden_words([PairRequest(rows[part], targets[part]) for part in parts[batch]])
            for batch in cut_batches(np.arange(len(parts)), self._batch_size)
        ]

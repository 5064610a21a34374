"""The control for meta-training: ordinary training on the very same items."""

import math
from collections.abc import Iterator

import numpy as np
from torch import Tensor, nn

from primtrain.data.draws import shuffled
from primtrain.data.episodes import Episodes
from primtrain.data.loading import in_groups
from primtrain.data.pairs import PairBatch, PairItems, PairRequest
from primtrain.hardware import Hardware
from primtrain.objectives.pretrain import word_loss
from primtrain.settings import RunSettings


class Finetuning:
    """The episodes' items and masks, shuffled across episodes, in as many steps as MAML takes."""

    def __init__(
        self, items: PairItems, episodes: Episodes, settings: RunSettings, hardware: Hardware
    ) -> None:
        self.steps_per_epoch = math.ceil(len(episodes) / settings.meta_batch_size)
        self._items = items
        self._episodes = episodes
        self._batch_size = settings.meta_batch_size
        self._seed = settings.seed
        self._hardware = hardware

    def batches(self, epoch: int) -> Iterator[list[PairBatch]]:
        """A step comes in parts of an episode's size, which bounds the memory that it takes."""
        rows, targets = self._episodes.everything()
        parts = np.split(shuffled(len(rows), self._seed, epoch), len(self._episodes))
        requests = [PairRequest(rows[part], targets[part]) for part in parts]
        return in_groups(self._items.load(requests, self._hardware), self._batch_size)

    def losses(self, model: nn.Module, batch: list[PairBatch]) -> Iterator[Tensor]:
        words = sum(len(part.labels) for part in batch)
        for part in batch:
            yield word_loss(model, part) * (len(part.labels) / words)

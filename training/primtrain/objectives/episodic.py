"""Meta-training on episodes. A step's loss is the mean over its episodes."""

import math
from abc import ABC, abstractmethod
from collections.abc import Iterator

from torch import Tensor, nn

from primtrain.data.draws import shuffled
from primtrain.data.episodes import Episodes
from primtrain.data.loading import in_groups
from primtrain.data.pairs import PairBatch, PairItems, PairRequest
from primtrain.hardware import Hardware
from primtrain.meta import fomaml_loss, maml_loss, reptile_loss
from primtrain.objectives.pretrain import word_loss
from primtrain.settings import RunSettings


class _MetaTraining(ABC):
    def __init__(
        self, items: PairItems, episodes: Episodes, settings: RunSettings, hardware: Hardware
    ) -> None:
        assert settings.inner_steps
        self.steps_per_epoch = math.ceil(len(episodes) / settings.meta_batch_size)
        self._items = items
        self._episodes = episodes
        self._batch_size = settings.meta_batch_size
        self._inner_lr = settings.inner_learning_rate
        self._inner_steps = settings.inner_steps
        self._seed = settings.seed
        self._hardware = hardware

    def batches(self, epoch: int) -> Iterator[list[list[PairBatch]]]:
        order = shuffled(len(self._episodes), self._seed, epoch)
        sets = [self._sets(episode) for episode in order]
        loaded = self._items.load([request for each in sets for request in each], self._hardware)
        return in_groups(in_groups(loaded, len(sets[0])), self._batch_size)

    def losses(self, model: nn.Module, batch: list[list[PairBatch]]) -> Iterator[Tensor]:
        for sets in batch:
            yield self._episode_loss(model, sets) / len(batch)

    def _sets(self, episode: int) -> list[PairRequest]:
        return [self._episodes.support(episode), self._episodes.query(episode)]

    @abstractmethod
    def _episode_loss(self, model: nn.Module, sets: list[PairBatch]) -> Tensor: ...


class Maml(_MetaTraining):
    def _episode_loss(self, model: nn.Module, sets: list[PairBatch]) -> Tensor:
        support, query = sets
        return maml_loss(
            model, word_loss, support, query, inner_lr=self._inner_lr, inner_steps=self._inner_steps
        )


class FirstOrderMaml(_MetaTraining):
    def _episode_loss(self, model: nn.Module, sets: list[PairBatch]) -> Tensor:
        support, query = sets
        return fomaml_loss(
            model, word_loss, support, query, inner_lr=self._inner_lr, inner_steps=self._inner_steps
        )


class Reptile(_MetaTraining):
    """As in the paper, it reads no query set."""

    def _sets(self, episode: int) -> list[PairRequest]:
        return [self._episodes.support(episode)]

    def _episode_loss(self, model: nn.Module, sets: list[PairBatch]) -> Tensor:
        (support,) = sets
        return reptile_loss(
            model, word_loss, support, inner_lr=self._inner_lr, inner_steps=self._inner_steps
        )

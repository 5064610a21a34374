"""Meta-training on episodes. A step's loss is the mean over its episodes."""

import math
from abc import ABC, abstractmethod
from typing import NamedTuple

import torch
from torch import Tensor, nn

from primtrain.data.episodes import Episodes
from primtrain.data.pair_batches import PairBatch, PairBatcher
from primtrain.data.shuffling import cut_batches, shuffled
from primtrain.objectives import Hyperparameters, Part
from primtrain.objectives.meta_losses import fomaml_loss, maml_loss, reptile_loss
from primtrain.objectives.pretrain import word_loss
from primtrain.objectives.replay import CudaCapture
from primtrain.objectives.replayed_episodes import ReplayedEpisodes, max_fixed_tokens


class Episode(NamedTuple):
    support: PairBatch
    query: PairBatch

    def to(self, device: torch.device) -> "Episode":
        return Episode(self.support.to(device), self.query.to(device))


class _MetaTraining(ABC):
    def __init__(self, batcher: PairBatcher, episodes: Episodes, values: Hyperparameters) -> None:
        self.steps_per_epoch = math.ceil(len(episodes) / values.meta_batch_size)
        self._batcher = batcher
        self._episodes = episodes
        self._batch_size = values.meta_batch_size
        self._inner_lr = values.inner_learning_rate
        self._inner_steps = values.inner_steps
        self._seed = values.seed
        self._cuda_graph = values.cuda_graph
        self._replayed: ReplayedEpisodes | None = None

    def steps(self, epoch: int, ranks: int) -> list[list[Part[int]]]:
        order = shuffled(len(self._episodes), self._seed, epoch)
        return [
            [Part(episode, 1 / len(batch)) for episode in batch.tolist()]
            for batch in cut_batches(order, self._batch_size)
        ]

    def loss(self, model: nn.Module, batch: Episode | PairBatch) -> Tensor:
        batches = list(batch) if isinstance(batch, Episode) else [batch]
        if not (self._cuda_graph and batches[0].labels.is_cuda and max_fixed_tokens(model)):
            return self.eager_loss(model, *batches)
        if self._replayed is None or self._replayed.model is not model:
            self._replayed = ReplayedEpisodes(model, self.eager_loss, CudaCapture())
        return self._replayed(*batches)

    @abstractmethod
    def eager_loss(self, model: nn.Module, *batches: PairBatch) -> Tensor: ...


class Maml(_MetaTraining):
    def load(self, request: int) -> Episode:
        sets = self._episodes.support(request), self._episodes.query(request)
        return Episode(*map(self._batcher.batch_hiding, sets))

    def eager_loss(self, model: nn.Module, *batches: PairBatch) -> Tensor:
        support, query = batches
        return maml_loss(
            model, word_loss, support, query, inner_lr=self._inner_lr, inner_steps=self._inner_steps
        )


class FirstOrderMaml(Maml):
    def eager_loss(self, model: nn.Module, *batches: PairBatch) -> Tensor:
        support, query = batches
        return fomaml_loss(
            model, word_loss, support, query, inner_lr=self._inner_lr, inner_steps=self._inner_steps
        )


class Reptile(_MetaTraining):
    """As in the paper, it reads no query set."""

    def load(self, request: int) -> PairBatch:
        return self._batcher.batch_hiding(self._episodes.support(request))

    def eager_loss(self, model: nn.Module, *batches: PairBatch) -> Tensor:
        (support,) = batches
        return reptile_loss(
            model, word_loss, support, inner_lr=self._inner_lr, inner_steps=self._inner_steps
        )

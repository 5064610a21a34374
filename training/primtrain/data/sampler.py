"""The batch sampler: which items each rank reads in each step."""

from collections.abc import Iterator
from typing import Protocol

import numpy as np
from torch.utils.data import Sampler

from primschema.counters import item_keys
from primtrain.data.shards import ShardDataset, Visit
from primtrain.data.shuffling import Rows, cut_batches, epoch_order
from primtrain.loop.ranks import Ranks


class Order(Protocol):
    """Decides which items each step of the trainer holds. A run that streams has its own."""

    def global_batches(self, epoch: int) -> list[Rows]: ...


class ShardSampler(Sampler[list[int | Visit]]):
    """A DataLoader's `batch_sampler`. Over all ranks, each pass gives every item exactly once.

    Args:
        dataset: The split to sample.
        batch_size: The items in a step, counted over all ranks. The batches are therefore the
            same for any number of ranks. `primtrain.train` gets the same ones from the same seed.
        train: Make each pass the next epoch, with its own order and masks, and give all ranks the
            same number of steps. If False, the items come in stored order.
        seed: Decides the order and the masks.
        rank: This process's rank. By default, it and `world_size` come from torch.distributed.
        world_size: The number of ranks.
    """

    def __init__(
        self,
        dataset: ShardDataset,
        batch_size: int,
        *,
        train: bool = True,
        seed: int = 0,
        rank: int | None = None,
        world_size: int | None = None,
    ) -> None:
        if batch_size < 1:
            raise ValueError(f"batch_size is {batch_size}, but must be at least 1")
        self._given_ranks = given_ranks(rank, world_size)
        self._keys = item_keys(dataset.item_ids)
        self._batch_size = batch_size
        self._train = train
        self._seed = seed
        self._epoch = self._step = 0

    @property
    def sampler(self) -> "ShardSampler":
        """Itself. Lightning and Accelerate call `set_epoch` on this attribute."""
        return self

    def set_epoch(self, epoch: int, step: int = 0) -> None:
        """Resume: start the next pass at batch `step` of `epoch`. Both count from 0."""
        refuse_step(epoch, step, len(self))
        self._epoch, self._step = epoch, step

    def global_batches(self, epoch: int) -> list[Rows]:
        """The rows of each batch of an epoch, before the ranks share it."""
        if not self._train:
            return self._stored_batches()
        return cut_batches(epoch_order(self._keys, self._seed, epoch), self._batch_size)

    def __len__(self) -> int:
        """The number of batches that this rank gets in a whole epoch."""
        return len(self._own_parts(self._stored_batches()))

    def __iter__(self) -> Iterator[list[int | Visit]]:
        if not self._train:
            yield from (rows.tolist() for rows in self._own_parts(self._stored_batches()))
            return
        # This runs at the first batch, so an iterator that is never used does not skip an epoch.
        epoch, step = self._epoch, self._step
        self._epoch, self._step = epoch + 1, 0
        for rows in self._own_parts(self.global_batches(epoch))[step:]:
            yield [Visit(row, self._seed, epoch) for row in rows.tolist()]

    def _stored_batches(self) -> list[Rows]:
        return cut_batches(np.arange(len(self._keys)), self._batch_size)

    def _own_parts(self, batches: list[Rows]) -> list[Rows]:
        ranks = self._given_ranks or Ranks.current()
        if self._train:
            refuse_too_many_ranks(min(map(len, batches), default=0), ranks)
        parts = (np.array_split(batch, ranks.count)[ranks.index] for batch in batches)
        return [rows for rows in parts if len(rows)]


def given_ranks(rank: int | None, world_size: int | None) -> Ranks | None:
    if rank is None and world_size is None:
        return None
    if rank is None or world_size is None or not 0 <= rank < world_size:
        raise ValueError("Give both rank and world_size, with 0 <= rank < world_size")
    return Ranks(rank, world_size)


def refuse_step(epoch: int, step: int, steps: int) -> None:
    if epoch < 0 or not 0 <= step <= steps:
        raise ValueError(f"There is no step {step} of epoch {epoch}; each has {steps}")


def refuse_too_many_ranks(smallest_batch: int, ranks: Ranks) -> None:
    if smallest_batch < ranks.count:
        raise ValueError(
            f"A batch of {smallest_batch} items cannot be shared by {ranks.count} ranks. "
            "batch_size counts all ranks' items: make it at least twice their number, or use fewer "
            "ranks."
        )

"""Which items each rank of someone's own training loop reads, and when."""

from collections.abc import Iterator

import numpy as np
from torch.utils.data import Sampler

from primschema.counters import item_keys
from primtrain.data.draws import Rows, cut_batches, epoch_order
from primtrain.data.shards import ShardDataset, Visit
from primtrain.loop.ranks import Ranks


class ShardSampler(Sampler[list[int | Visit]]):
    """A DataLoader's `batch_sampler`. Over all ranks, each pass gives every item exactly once.

    `batch_size` counts the items of all ranks together, so the batches are the same however many
    ranks share them, and the same as in `primtrain run` with that seed. With `train`, each pass is
    the next epoch, with its own order and masks, and all ranks take equal numbers of steps.
    Without, the order is the stored one. `rank` and `world_size` default to torch.distributed's.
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
        self._given_ranks = None
        if rank is not None or world_size is not None:
            if rank is None or world_size is None or not 0 <= rank < world_size:
                raise ValueError("Give both rank and world_size, with 0 <= rank < world_size")
            self._given_ranks = Ranks(rank, world_size)
        self._keys = item_keys(dataset.item_ids)
        self._batch_size = batch_size
        self._train = train
        self._seed = seed
        self._epoch = self._step = 0

    @property
    def sampler(self) -> "ShardSampler":
        """Where Lightning and Accelerate look for a batch sampler's `set_epoch`."""
        return self

    def set_epoch(self, epoch: int, step: int = 0) -> None:
        """Make the next pass this epoch, from 0, less its first `step` batches: to resume."""
        if epoch < 0 or not 0 <= step <= len(self):
            raise ValueError(f"There is no step {step} of epoch {epoch}; each has {len(self)}")
        self._epoch, self._step = epoch, step

    def __len__(self) -> int:
        """This rank's batches in a whole epoch."""
        return len(self._shares(np.arange(len(self._keys))))

    def __iter__(self) -> Iterator[list[int | Visit]]:
        if not self._train:
            yield from (rows.tolist() for rows in self._shares(np.arange(len(self._keys))))
            return
        # This runs at the first batch, so an iterator that is made and never used costs no epoch.
        epoch, step = self._epoch, self._step
        self._epoch, self._step = epoch + 1, 0
        for rows in self._shares(epoch_order(self._keys, self._seed, epoch))[step:]:
            yield [Visit(row, self._seed, epoch) for row in rows.tolist()]

    def _shares(self, order: Rows) -> list[Rows]:
        ranks, batches = self._given_ranks or Ranks.current(), cut_batches(order, self._batch_size)
        if self._train and (smallest := min(map(len, batches), default=0)) < ranks.count:
            raise ValueError(
                f"A batch of {smallest} items cannot be shared by {ranks.count} ranks. batch_size "
                "counts all ranks' items: make it at least twice their number, or use fewer ranks."
            )
        shares = (np.array_split(batch, ranks.count)[ranks.own] for batch in batches)
        return [rows for rows in shares if len(rows)]

"""How the built-in trainer streams its training items."""

from collections.abc import Iterator, Sequence
from functools import partial
from typing import Any, Generic

import numpy as np

from primschema import PrimError
from primtrain.data.batcher import Batcher, Epoch
from primtrain.data.loading import Batch, load_stream
from primtrain.data.shuffling import Rows
from primtrain.data.streaming.indexes import TableIndexes
from primtrain.data.streaming.stream import ShardStream
from primtrain.loop.hardware import Hardware


class TrainingStream(ShardStream, Generic[Batch]):
    """Streams a batcher's items, whose table the trainer already holds."""

    def __init__(self, batcher: Batcher[Batch], batch_size: int, **options: Any) -> None:
        self._batcher = batcher
        self._table = TableIndexes(batcher.items.table)
        super().__init__(batcher.dataset, "train", batch_size, dtype=batcher.dtype, **options)
        try:
            len(self)
        except ValueError as error:
            raise PrimError(str(error)) from None

    def global_batches(self, epoch: int) -> list[Rows]:
        """The rows of each batch of an epoch, before the ranks share it. It reads no tar."""
        order = []
        for group in self._plan.groups(epoch):
            rows = np.concatenate([self._table.rows[shard] for shard in group.shards])
            samples = [self._table.numbers[shard] for shard in group.shards]
            order += [rows[window.rows] for window in self._plan.windows(epoch, group, samples)]
        return np.split(np.concatenate(order), self._plan.bounds[1:-1])

    def load(self, epoch: int, step: int, hardware: Hardware) -> Iterator[Batch]:
        """This rank's part of each step from `step` on, on the device."""
        self.set_epoch(epoch, step)
        draws = Epoch(self._seed, epoch, self._masks)
        return load_stream(self, partial(self._batcher.encode, epoch=draws), hardware)

    def _open_indexes(self, split: str, columns: Sequence[str] | None) -> TableIndexes:
        return self._table

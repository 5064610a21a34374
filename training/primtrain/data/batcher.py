"""The trainer's side of the public loader: from rows of a table to a model's batch."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import Any, Generic, NamedTuple

import pyarrow as pa
import torch

from primschema import Dataset
from primtrain.data.loading import Batch
from primtrain.data.shards import ShardDataset, Visit
from primtrain.data.shuffling import Rows
from primtrain.data.vocabulary import Vocabulary

Collated = dict[str, Any]
"""What `collate` returns."""


class Epoch(NamedTuple):
    """Decides the random parts of a training batch."""

    seed: int
    number: int
    with_masks: bool


class Request(NamedTuple):
    """Names a batch completely, so that any worker can build it."""

    rows: Rows
    epoch: Epoch | None = None
    """None when predicting."""


class Batcher(ABC, Generic[Batch]):
    """Reads items with `ShardDataset` and `collate`, and encodes them for one task's models."""

    columns: Sequence[str] | None = None
    """The columns that `encode` reads. None loads them all."""
    dtype = torch.float16
    """Features stay as they are stored until they reach the device, which halves the copying."""

    def __init__(self, dataset: Dataset, table: pa.Table, vocabulary: Vocabulary) -> None:
        self.items = ShardDataset.from_table(dataset, table, columns=self.columns, dtype=self.dtype)
        self.dataset = dataset
        self.vocabulary = vocabulary

    def batch(self, request: Request) -> Batch:
        return self.encode(self.read(request), request.epoch)

    def read(self, request: Request) -> Collated:
        indices, epoch = request.rows.tolist(), request.epoch
        if epoch and epoch.with_masks:
            indices = [Visit(row, epoch.seed, epoch.number) for row in indices]
        return self.items.read_batch(indices)

    @abstractmethod
    def encode(self, batch: Collated, epoch: Epoch | None) -> Batch:
        """Make the model's inputs and the labels. `epoch` is None when predicting."""

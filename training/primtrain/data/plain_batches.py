"""Batches for a user's own task: the public loader's dicts, with words and numbers as tensors."""

from collections.abc import Iterable, Mapping
from typing import Any

import pyarrow as pa
import torch
from torch import Tensor

from primschema import Dataset
from primtrain.data.batcher import Batcher, Collated, Epoch
from primtrain.data.vocabulary import Vocabulary


class PlainBatch(dict[str, Any]):
    def to(self, device: torch.device) -> "PlainBatch":
        return PlainBatch(
            (name, value.to(device, non_blocking=True) if isinstance(value, Tensor) else value)
            for name, value in self.items()
        )


class PlainBatcher(Batcher[PlainBatch]):
    """Adds `tokens`, and turns the columns in `tensor_types` into tensors."""

    dtype = torch.float32

    def __init__(
        self,
        dataset: Dataset,
        table: pa.Table,
        vocabulary: Vocabulary,
        tensor_types: Mapping[str, torch.dtype],
    ) -> None:
        super().__init__(dataset, table, vocabulary)
        self._tensor_types = tensor_types

    def encode(self, batch: Collated, epoch: Epoch | None) -> PlainBatch:
        for name in self._tensor_types.keys() & batch.keys():
            batch[name] = torch.tensor(batch[name], dtype=self._tensor_types[name])
        return PlainBatch(batch, tokens=self.vocabulary.encode_padded(batch["words"]))


def tensor_types(splits: Iterable[pa.Table]) -> dict[str, torch.dtype]:
    """The tensor type of each column that holds a number or a boolean for every item."""
    table = pa.concat_tables(splits)
    kinds = {
        pa.types.is_integer: torch.int64,
        pa.types.is_floating: torch.float32,
        pa.types.is_boolean: torch.bool,
    }
    return {
        field.name: dtype
        for field in table.schema
        for is_kind, dtype in kinds.items()
        if is_kind(field.type) and not table[field.name].null_count
    }

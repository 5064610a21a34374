"""A split as a PyTorch dataset, for other people's training loops."""

import os
from typing import Any

import torch
import torch.utils.data

from primschema import Dataset
from primschema.tables import LOCATION_FIELDS

_LOCATION_COLUMNS = frozenset(field.name for field in LOCATION_FIELDS)


class ShardDataset(torch.utils.data.Dataset[dict[str, Any]]):
    """One split of a dataset: map-style, in stored order, with an exact length.

    An item is a dict of its columns and two float32 tensors, read from the shard and checked on
    each access: `features` [rows, feature_dim] and `boxes` [rows, 4]. The columns stay in Arrow,
    so forked DataLoader workers share them.
    """

    def __init__(self, location: str | os.PathLike[str], split: str) -> None:
        self._dataset = Dataset(location)
        self._items = self._dataset.items(split)

    def __len__(self) -> int:
        return len(self._items)

    def __getitem__(self, index: int) -> dict[str, Any]:
        if not -len(self) <= index < len(self):
            raise IndexError(f"item {index} is outside a split of {len(self)} items")
        (row,) = self._items.slice(int(index) % len(self), 1).to_pylist()
        return {
            **{name: value for name, value in row.items() if name not in _LOCATION_COLUMNS},
            "features": torch.tensor(self._dataset.features(row), dtype=torch.float32),
            "boxes": torch.tensor(self._dataset.boxes(row)),
        }

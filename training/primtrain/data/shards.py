"""A split as a PyTorch dataset, and the function that collates its items into batches."""

import os
from collections.abc import Sequence
from typing import Any, NamedTuple, Self

import pyarrow as pa
import torch
import torch.utils.data
from torch.nn.utils.rnn import pad_sequence

from primschema import Dataset
from primschema.tables import LOCATION_FIELDS, OPTIONAL_COLUMNS
from primtrain.data.masks import MASKING_COLUMNS, masker_of

Item = dict[str, Any]

_LOCATION_COLUMNS = tuple(field.name for field in LOCATION_FIELDS)
_MASKING = "_masking"


class Visit(NamedTuple):
    """An index that also names the seed and the epoch, from which `collate` draws masks.

    The epoch travels with each index, so that persistent workers cannot hold a stale one.
    """

    row: int
    seed: int
    epoch: int


class ShardDataset(torch.utils.data.Dataset[Item]):
    """One split of a dataset: map-style, in stored order, with an exact length.

    An item is a dict of its columns and two tensors, `features` [rows, feature_dim] and `boxes`
    [rows, 4]. The tensors are read from the shard and checked on each access. The columns stay in
    Arrow, so forked DataLoader workers share them.

    Args:
        location: A dataset, or its folder or URL.
        split: Such as "train".
        columns: Load only these, besides the item id and the effects. This is faster.
        dtype: The type of the features. They are stored as float16, which is the fastest.
    """

    def __init__(
        self,
        location: Dataset | str | os.PathLike[str],
        split: str,
        *,
        columns: Sequence[str] | None = None,
        dtype: torch.dtype = torch.float32,
    ) -> None:
        dataset = location if isinstance(location, Dataset) else Dataset(location)
        if columns is not None:
            # An older dataset may lack an optional column of its task, which then reads as null.
            stored = dataset.schema.names
            stored += sorted(OPTIONAL_COLUMNS.intersection(dataset.task.schema.names) - {*stored})
            columns = _needed_columns(columns, stored)
        self._open(dataset, dataset.items(split, columns), dtype)

    @classmethod
    def from_table(
        cls,
        dataset: Dataset,
        items: pa.Table,
        *,
        columns: Sequence[str] | None = None,
        dtype: torch.dtype = torch.float32,
    ) -> Self:
        """Serve a table from `dataset.items`, which may have been filtered or edited since."""
        if columns is not None:
            items = items.select(_needed_columns(columns, items.column_names))
        self = cls.__new__(cls)
        self._open(dataset, items, dtype)
        return self

    @property
    def item_ids(self) -> list[str]:
        ids: list[str] = self._items["item_id"].to_pylist()
        return ids

    def __len__(self) -> int:
        return len(self._items)

    def __getitem__(self, index: int | Visit) -> Item:
        return self.__getitems__([index])[0]

    def __getitems__(self, indices: Sequence[int | Visit]) -> list[Item]:
        """Read a whole batch at once, so that a remote store can serve its arrays concurrently."""
        items: list[Item] = self._items.take(list(map(self._row, indices))).to_pylist()
        arrays = self._dataset.features_of(items), self._dataset.boxes_of(items)
        for item, index, features, boxes in zip(items, indices, *arrays, strict=True):
            for name in _LOCATION_COLUMNS:
                del item[name]
            item["features"] = torch.from_numpy(features).to(self._dtype)
            item["boxes"] = torch.from_numpy(boxes)
            if isinstance(index, Visit) and self._masker:
                item[_MASKING] = (self._masker, index.seed, index.epoch)
        return items

    def _open(self, dataset: Dataset, items: pa.Table, dtype: torch.dtype) -> None:
        self._dataset = dataset
        # Otherwise Arrow would join the chunks again for every batch that it takes.
        self._items = items.combine_chunks()
        self._dtype = dtype
        self._masker = masker_of(dataset)

    def _row(self, index: int | Visit) -> int:
        row = index.row if isinstance(index, Visit) else int(index)
        count: int = self._items.num_rows
        if not -count <= row < count:
            raise IndexError(f"item {row} is outside a split of {count} items")
        return row % count


def collate(items: Sequence[Item]) -> dict[str, Any]:
    """Make a batch: `features` and `boxes` padded with zeros, `row_counts`, and columns as lists.

    Items from a training `ShardSampler` also get `epoch_masks`, if their task has masks. For a
    dataset of effects, these are what `EffectsObjective` takes. For compositions, they are
    [items, 2] flags that say whether to hide the modifier and the noun.
    """
    batch: dict[str, Any] = {name: [item[name] for item in items] for name in items[0]}
    batch["row_counts"] = torch.tensor([features.shape[0] for features in batch["features"]])
    for name in ("features", "boxes"):
        batch[name] = _padded(batch[name])
    if masking := batch.pop(_MASKING, None):
        masker, seed, epoch = masking[0]
        batch["epoch_masks"] = masker(items, seed, epoch)
    return batch


def _needed_columns(wanted: Sequence[str], stored: list[str]) -> list[str]:
    """The wanted columns, and those that loading and masking need, in stored order."""
    if unknown := set(wanted).difference(stored):
        raise ValueError(f"There is no column {min(unknown)!r}: see {', '.join(stored)}")
    needed = {*wanted, *MASKING_COLUMNS, *_LOCATION_COLUMNS}
    return [name for name in stored if name in needed]


def _padded(arrays: list[torch.Tensor]) -> torch.Tensor:
    if len({array.shape for array in arrays}) == 1:
        return torch.stack(arrays)  # Faster, as it does not fill the batch with zeros first.
    return pad_sequence(arrays, batch_first=True)

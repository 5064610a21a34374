"""A split as a PyTorch dataset, and its batches, for other people's training loops."""

import os
from collections.abc import Sequence
from typing import Any, NamedTuple

import torch
import torch.utils.data
from torch.nn.utils.rnn import pad_sequence

from primschema import Dataset, MaskRates
from primschema.counters import item_keys
from primschema.tables import LOCATION_FIELDS
from primschema.tasks import FORMATS
from primtrain.data.draws import epoch_masks
from primtrain.data.masks import draw_batch_masks, mask_rates

Item = dict[str, Any]

_LOCATION_COLUMNS = tuple(field.name for field in LOCATION_FIELDS)
_MASKING_COLUMNS = ("item_id", "word_effects", "visual_effects", "moment_clips")
_DRAW = "_draw"


class Visit(NamedTuple):
    """A row in some epoch. It travels to the workers, so persistent ones never hold a stale one."""

    row: int
    seed: int
    epoch: int


class ShardDataset(torch.utils.data.Dataset[Item]):
    """One split of a dataset: map-style, in stored order, with an exact length.

    An item is a dict of its columns and two tensors, read from the shard and checked on each
    access: `features` [rows, feature_dim] and `boxes` [rows, 4]. The columns stay in Arrow, so
    forked DataLoader workers share them. `columns` keeps only those, the id and the effects, and
    `dtype=torch.float16` the features as stored: both make loading faster.
    """

    def __init__(
        self,
        location: str | os.PathLike[str],
        split: str,
        *,
        columns: Sequence[str] | None = None,
        dtype: torch.dtype = torch.float32,
    ) -> None:
        self._dataset = dataset = Dataset(location)
        self._dtype = dtype
        self._rates = None if dataset.manifest.task == "compositions" else mask_rates(dataset)
        if columns is not None:
            stored = FORMATS[dataset.manifest.task].schema.names
            if unknown := set(columns).difference(stored):
                raise ValueError(f"There is no column {min(unknown)!r}: see {', '.join(stored)}")
            wanted = {*columns, *_MASKING_COLUMNS, *_LOCATION_COLUMNS}
            columns = [name for name in stored if name in wanted]
        # Taking rows from many chunks would join them again for every batch.
        self._items = dataset.items(split, columns).combine_chunks()

    @property
    def item_ids(self) -> list[str]:
        ids: list[str] = self._items["item_id"].to_pylist()
        return ids

    def __len__(self) -> int:
        return len(self._items)

    def __getitem__(self, index: int | Visit) -> Item:
        return self.__getitems__([index])[0]

    def __getitems__(self, indices: Sequence[int | Visit]) -> list[Item]:
        """A DataLoader asks for a whole batch, whose ranges a remote store serves concurrently."""
        items: list[Item] = self._items.take(list(map(self._row, indices))).to_pylist()
        arrays = self._dataset.features_of(items), self._dataset.boxes_of(items)
        for item, index, features, boxes in zip(items, indices, *arrays, strict=True):
            for name in _LOCATION_COLUMNS:
                del item[name]
            item["features"] = torch.from_numpy(features).to(self._dtype)
            item["boxes"] = torch.from_numpy(boxes)
            if isinstance(index, Visit):
                item[_DRAW] = (index.seed, index.epoch, self._rates)
        return items

    def _row(self, index: int | Visit) -> int:
        row = index.row if isinstance(index, Visit) else int(index)
        count: int = self._items.num_rows
        if not -count <= row < count:
            raise IndexError(f"item {row} is outside a split of {count} items")
        return row % count


def collate(items: Sequence[Item]) -> dict[str, Any]:
    """`features` and `boxes` padded with zeros, `row_counts`, and each column as a list.

    Items from a training `ShardSampler` also get `epoch_masks`. With effects, those are what
    `EffectsObjective` takes; with compositions, [items, 2] flags that hide modifier and noun.
    """
    batch: dict[str, Any] = {name: [item[name] for item in items] for name in items[0]}
    batch["row_counts"] = torch.tensor([features.shape[0] for features in batch["features"]])
    for name in ("features", "boxes"):
        batch[name] = _padded(batch[name])
    if draws := batch.pop(_DRAW, None):
        batch["epoch_masks"] = _draw_masks(items, *draws[0])
    return batch


def _padded(arrays: list[torch.Tensor]) -> torch.Tensor:
    if len({array.shape for array in arrays}) == 1:
        return torch.stack(arrays)  # One pass over the batch, where padding makes two.
    return pad_sequence(arrays, batch_first=True)


def _draw_masks(items: Sequence[Item], seed: int, epoch: int, rates: MaskRates | None) -> object:
    if rates:
        return draw_batch_masks(items, seed, epoch, rates)
    return torch.from_numpy(epoch_masks(item_keys(item["item_id"] for item in items), seed, epoch))

"""A split as a PyTorch dataset, and the function that collates its items into batches."""

import os
from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple, Self

import numpy as np
import pyarrow as pa
import torch
import torch.utils.data

from primschema import Dataset
from primschema.tables import LOCATION_FIELDS, OPTIONAL_COLUMNS
from primtrain.data.layer_features import with_features
from primtrain.data.layers import LAYER_KEYS, Item, ItemLayers, Transform, stacked, warn_of_lacking
from primtrain.data.masks import MASKING_COLUMNS, masker_of
from primtrain.data.padding import as_tensor, padded_boxes, padded_tensors
from primtrain.data.table_rows import Columns, TableRows, as_rows

_LOCATION_COLUMNS = tuple(field.name for field in LOCATION_FIELDS)
_MASKING = "_masking"


class Visit(NamedTuple):
    """An index that also names the seed and the epoch, from which `collate` draws masks.

    The epoch travels with each index, so that persistent workers cannot hold a stale one.
    """

    row: int
    seed: int
    epoch: int


class _Indices(torch.utils.data.Dataset[int | Visit]):
    """Its items are their own indices, so a DataLoader's `collate_fn` does all the reading."""

    def __init__(self, count: int) -> None:
        self._count = count

    def __len__(self) -> int:
        return self._count

    def __getitem__(self, index: int | Visit) -> int | Visit:
        return index


class ItemReader:
    """Turns rows of a table into items. `ShardDataset` and `ShardStream` both read through it."""

    def __init__(
        self,
        location: Dataset | str | os.PathLike[str],
        dtype: torch.dtype,
        layers: Sequence[str] = (),
        transform: Transform | None = None,
        features: str | None = None,
    ) -> None:
        dataset = location if isinstance(location, Dataset) else Dataset(location)
        self.dataset = with_features(dataset, features)
        self.layers = ItemLayers(self.dataset, layers, transform)
        self._dtype = dtype
        self._masker = masker_of(dataset)

    def columns_to_load(self, wanted: Sequence[str] | None) -> list[str] | None:
        if wanted is None:
            return None
        # An older dataset may lack an optional column of its task, which then reads as null.
        stored = self.dataset.schema.names
        stored += sorted(OPTIONAL_COLUMNS.intersection(self.dataset.task.schema.names) - {*stored})
        own = [name for name in wanted if name not in self.layers.keys]
        return _needed_columns([*own, *self.layers.key_columns], stored)

    def read(self, items: list[Item], source: Dataset | None = None) -> list[Item]:
        """Add their arrays to rows. `source` is a view of the dataset that holds their bytes."""
        source = source or self.dataset
        arrays = source.features_of(items), source.boxes_of(items)
        for item, features, boxes in zip(items, *arrays, strict=True):
            for name in _LOCATION_COLUMNS:
                del item[name]
            tensor = torch.from_numpy(features)
            item["features"] = tensor if tensor.dtype == self._dtype else tensor.to(self._dtype)
            item["boxes"] = torch.from_numpy(boxes)
        self.layers.read(source, items, self._dtype)
        return items

    def read_batch(self, columns: Columns, visit: Visit | None) -> dict[str, Any]:
        """What `collate` makes of these rows' items, where no layer adds arrays or pictures."""
        places = as_rows({name: columns.pop(name) for name in _LOCATION_COLUMNS})
        batch: dict[str, Any] = columns | {
            "features": as_tensor(self.dataset.padded_features(places), self._dtype),
            "boxes": padded_boxes(self.dataset.boxes_of(places)),
            "row_counts": _row_counts([place["row_count"] for place in places]),
        }
        if visit and self._masker:
            names = {"item_id", *columns.keys() & MASKING_COLUMNS}
            rows = as_rows({name: columns[name] for name in names})
            batch["epoch_masks"] = self._masker(rows, visit.seed, visit.epoch)
        return batch

    def ask_for_masks(self, item: Item, seed: int, epoch: int) -> None:
        """Make `collate` draw the item's masks, if its task has any."""
        if self._masker:
            item[_MASKING] = (self._masker, seed, epoch)


class ShardDataset(torch.utils.data.Dataset[Item]):
    """One split of a dataset: map-style, in stored order, with an exact length.

    An item is a dict of its columns and two tensors, `features` [rows, feature_dim] and `boxes`
    [rows, 4]. The tensors are read from the shard and checked on each access. The columns stay in
    Arrow, so forked DataLoader workers share them.

    A layer of images adds `image` (a PIL image), `image_size` (its stored width and height) and
    `image_boxes` (the boxes in its stored pixels). A layer of frames adds the list `frames`. A
    layer of features adds a tensor under the layer's name, and a layer of columns adds its columns.
    Items whose image or video is missing from a layer are left out, with a warning.

    Args:
        location: A dataset, or its folder or URL.
        split: Such as "train".
        columns: Load only these, besides the item id and the effects. This is faster.
        dtype: The type of the features. They are stored as float16, which is the fastest.
        layers: The names of the layers to load.
        transform: A function that is applied to each image or frame. It does not move the boxes.
        features: The name of a layer of features to serve as `features`, in place of the stored
            ones. It must be of the dataset's own regions or clips.
    """

    def __init__(
        self,
        location: Dataset | str | os.PathLike[str],
        split: str,
        *,
        columns: Sequence[str] | None = None,
        dtype: torch.dtype = torch.float32,
        layers: Sequence[str] = (),
        transform: Transform | None = None,
        features: str | None = None,
    ) -> None:
        reader = ItemReader(location, dtype, layers, transform, features)
        self._open(reader, reader.dataset.items(split, reader.columns_to_load(columns)))

    @classmethod
    def from_table(
        cls,
        dataset: Dataset,
        items: pa.Table,
        *,
        columns: Sequence[str] | None = None,
        dtype: torch.dtype = torch.float32,
        layers: Sequence[str] = (),
        transform: Transform | None = None,
    ) -> Self:
        """Serve a table from `dataset.items`, which may have been filtered or edited since."""
        reader = ItemReader(dataset, dtype, layers, transform)
        if columns is not None:
            wanted = [name for name in columns if name not in reader.layers.keys]
            items = items.select(_needed_columns(wanted, items.column_names))
        self = cls.__new__(cls)
        self._open(reader, items)
        return self

    @property
    def table(self) -> pa.Table:
        """The items' columns, with the locations of their arrays."""
        return self._items

    @property
    def item_ids(self) -> list[str]:
        ids: list[str] = self._items["item_id"].to_pylist()
        return ids

    def __len__(self) -> int:
        return len(self._items)

    def __getitem__(self, index: int | Visit) -> Item:
        return self.__getitems__([index])[0]

    def __getitems__(self, indices: Sequence[int | Visit]) -> list[Item]:
        """A whole batch is read at once, so a remote store can serve its arrays concurrently."""
        items = self._reader.read(self._rows.take(list(map(self._row, indices))))
        for item, index in zip(items, indices, strict=True):
            if isinstance(index, Visit):
                self._reader.ask_for_masks(item, index.seed, index.epoch)
        return items

    def read_batch(self, indices: Sequence[int | Visit]) -> dict[str, Any]:
        """What `collate` makes of these items. It is quicker, as it need not make each item."""
        subclass_edits_items = type(self).__getitems__ is not ShardDataset.__getitems__
        if subclass_edits_items or self._reader.layers.tar_columns:
            return collate(self.__getitems__(indices))
        columns = self._rows.take_columns(list(map(self._row, indices)))
        visit = indices[0] if isinstance(indices[0], Visit) else None
        return self._reader.read_batch(columns, visit)

    def loader(
        self, sampler: Iterable[Sequence[int | Visit]], **options: Any
    ) -> torch.utils.data.DataLoader[Any]:
        """A DataLoader that gives `read_batch` of each of the sampler's batches.

        Args:
            sampler: Such as a `ShardSampler`.
            **options: More keywords of DataLoader, such as `num_workers` and `pin_memory`.
        """
        batches: Any = sampler
        return torch.utils.data.DataLoader(
            _Indices(len(self)), batch_sampler=batches, collate_fn=self.read_batch, **options
        )

    def _open(self, reader: ItemReader, items: pa.Table) -> None:
        self._reader = reader
        # Otherwise Arrow would join the chunks again for every batch that it takes.
        self._items = reader.layers.join(items).combine_chunks()
        self._rows = TableRows(self._items)
        lacking = len(items) - len(self._items)
        warn_of_lacking(reader.dataset, reader.layers.incomplete, lacking, len(items))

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

    A layer's boxes are padded. So are its features, whose numbers of rows are in `NAME_counts`.
    Images are stacked if a transform made them tensors of one shape, and are otherwise a list.
    Frames are then padded too, with their numbers in `frames_counts`.
    """
    batch: dict[str, Any] = {name: [item[name] for item in items] for name in items[0]}
    batch["row_counts"] = _row_counts([features.shape[0] for features in batch["features"]])
    for name in ("features", "boxes"):
        batch[name] = padded_tensors(batch[name])
    for name in batch.pop(LAYER_KEYS, [()])[0]:
        if name == "image" and name in batch:
            batch[name] = stacked(batch[name])
        elif name in items[0] and _can_pad(batch[name]):
            if f"{name}_counts" in items[0][LAYER_KEYS]:
                batch[f"{name}_counts"] = torch.tensor(list(map(len, batch[name])))
            batch[name] = padded_tensors(batch[name])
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


def _row_counts(counts: list[int]) -> torch.Tensor:
    return torch.from_numpy(np.array(counts, np.int64))


def _can_pad(values: list[Any]) -> bool:
    return all(map(torch.is_tensor, values)) and len({value.shape[1:] for value in values}) == 1

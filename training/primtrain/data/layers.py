"""Add the data of a dataset's layers to its items."""

from collections.abc import Callable, Sequence
from copy import copy
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import torch

from primschema import Dataset, DatasetError
from primschema._shared.console import warn
from primschema._shared.text import counted
from primschema.layers import Layer

Item = dict[str, Any]
Transform = Callable[[Any], Any]

LAYER_KEYS = "_layer_keys"
"""An item's entry that tells `collate` which of its keys came from layers."""

_BATCH_KEYS = ("features", "boxes", "row_counts", "epoch_masks")


class ItemLayers:
    """The layers that a loader was asked for.

    `join` adds their indexes to a table of items, and `read` then replaces those by their data.
    """

    def __init__(self, dataset: Dataset, names: Sequence[str], transform: Transform | None) -> None:
        self._layers = [dataset.layer(name) for name in ([names] if type(names) is str else names)]
        self._transform = transform
        self._owners: dict[str, str] = {}
        taken = {*dataset.schema.names, *_BATCH_KEYS} if self._layers else set()
        for layer in self._layers:
            for key in _keys_of(layer):
                if key in taken or key in self._owners:
                    other = f"the layer {self._owners[key]!r}" if key in self._owners else "itself"
                    raise DatasetError(
                        f"{dataset.root} gives {key!r} from both {other} and the layer "
                        f"{layer.name!r}. Leave that layer out."
                    )
                self._owners[key] = layer.name
        if transform and not self._owners.keys() & {"image", "frames"}:
            raise ValueError("`transform=` is for pictures. Name a layer of them in `layers=`")

    @property
    def keys(self) -> set[str]:
        return set(self._owners)

    @property
    def key_columns(self) -> list[str]:
        """The columns of the items that `join` needs."""
        return [name for layer in self._layers for name in layer.key_columns]

    @property
    def tar_columns(self) -> list[str]:
        """The columns in which `join` puts each item's row of a layer's index."""
        return [_column(layer) for layer in self._layers if layer.has_tars]

    @property
    def incomplete(self) -> list[str]:
        """The names of the layers that lack some images or videos."""
        return [layer.name for layer in self._layers if layer.record.missing]

    def join(self, items: pa.Table) -> pa.Table:
        """Add a column for each layer's index. Leave out the items that a layer lacks."""
        if not items.num_rows:
            return items
        for layer in self._layers:
            rows = layer_rows(layer, items)
            if layer.has_tars:
                items = items.append_column(_column(layer), rows.to_struct_array())
                if layer.record.missing:
                    items = items.filter(rows["missing"].is_null())
                if not items.num_rows:
                    break
            else:
                for name in (key for key, owner in self._owners.items() if owner == layer.name):
                    items = items.append_column(name, rows[name])
        return items

    def read(self, dataset: Dataset, items: list[Item], dtype: torch.dtype) -> None:
        """Put the layers' data into rows of a joined table. `dataset` serves the bytes."""
        keys = []
        for layer in (layer for layer in self._layers if layer.has_tars):
            rows = [item.pop(_column(layer)) for item in items]
            for item, data in zip(items, layer_of(dataset, layer).read_rows(rows), strict=True):
                item |= self._convert(layer, data, dtype)
            keys += _keys_of(layer)
        for item in items if keys else ():
            item[LAYER_KEYS] = keys

    def _convert(self, layer: Layer, data: Item, dtype: torch.dtype) -> Item:
        for key, value in data.items():
            if isinstance(value, np.ndarray):
                tensor = torch.from_numpy(value)
                data[key] = tensor if key != layer.name else tensor.to(dtype)
        if layer.record.kind == "images":
            data["image_size"] = data["image"].size
            data.setdefault("image_boxes", torch.empty(0, 4))
            if self._transform:
                data["image"] = self._transform(data["image"])
        elif layer.record.kind == "frames" and self._transform:
            data["frames"] = stacked(list(map(self._transform, data["frames"])))
        return data


def layer_of(dataset: Dataset, layer: Layer) -> Layer:
    """The same layer, read through another view of its dataset."""
    view = copy(layer)
    view.dataset = dataset
    return view


def layer_rows(layer: Layer, items: pa.Table) -> pa.Table:
    """Each item's row of a layer's index. Only the parts for the items' own shards are read."""
    dataset, wanted = layer.dataset, set(items["shard"].unique().to_pylist())
    parts = {
        shard.tar: dataset.table(part.index)
        for split, record in dataset.manifest.splits.items()
        for shard, part in zip(record.shards, layer.record.splits[split], strict=True)
        if shard.tar in wanted
    }
    # Each split numbers its samples from 0, so a key is unique only within its shard.
    stored = [
        pc.binary_join_element_wise(tar, layer.keys(part), "/") for tar, part in parts.items()
    ]
    positions = pc.index_in(
        pc.binary_join_element_wise(items["shard"], layer.keys(items), "/"),
        pa.concat_arrays(stored),
    )
    if positions.null_count:
        raise DatasetError(
            f"The layer {layer.name!r} of {dataset.root} does not list all these items. "
            "Add the layer again."
        )
    return pa.concat_tables(parts.values()).take(positions)


def warn_of_lacking(dataset: Dataset, layers: Sequence[str], count: int, total: int) -> None:
    if count:
        warn(
            f"Leaving out {counted(count, 'item')} of {total:,}, whose {dataset.task.medium} is "
            f"missing from the layer {' or '.join(map(repr, layers))}."
        )


def stacked(values: list[Any]) -> Any:
    """One tensor if the values are tensors or arrays of one shape, and otherwise the list."""
    are_arrays = all(isinstance(value, torch.Tensor | np.ndarray) for value in values)
    if are_arrays and len({tuple(value.shape) for value in values}) == 1:
        return torch.stack(values) if torch.is_tensor(values[0]) else torch.tensor(np.stack(values))
    return values


def _column(layer: Layer) -> str:
    return f"_layer_{layer.name}"


def _keys_of(layer: Layer) -> list[str]:
    """The keys that a layer may give to an item or to a batch."""
    if not layer.has_tars:
        return layer.data_columns
    return {
        "images": ["image", "image_boxes", "image_size"],
        "frames": ["frames", "frames_counts"],
    }.get(layer.record.kind, [layer.name, f"{layer.name}_boxes", f"{layer.name}_counts"])

"""Make thumbnails of an item from a layer of images or frames, with no need for the source."""

from typing import Any

from markupsafe import Markup

from primschema._shared.console import warn
from primschema._shared.text import printable
from primschema.display.pictures import FRAME_SIDE, FRAMES, IMAGE_SIDE, data_url
from primschema.errors import DatasetError
from primschema.layers import Layer
from primschema.reader import Dataset
from primschema.tables import Item


def picture_layers(dataset: Dataset) -> list[Layer]:
    """The dataset's own layers of images or frames, in the order in which they were added."""
    return [
        dataset.layer(name)
        for name, layer in dataset.manifest.layers.items()
        if layer.kind in ("images", "frames")
        and layer.shards_digest == dataset.manifest.shards_digest
    ]


def stored_thumbnails(dataset: Dataset, item: Item) -> list[Markup]:
    """As `Pictures.thumbnails`, from the first layer that has the item's image or video."""
    for layer in picture_layers(dataset):
        try:
            if (row := _row_of(layer, item)) and not row["missing"]:
                return _thumbnails(layer, row)
        except DatasetError as fault:
            warn(printable(f"{item['media_id']} is not shown: {fault}"))
    return []


def _row_of(layer: Layer, item: Item) -> dict[str, Any] | None:
    """Only the index of the item's own shard is read."""
    for split, record in layer.dataset.manifest.splits.items():
        for shard, part in zip(record.shards, layer.record.splits[split], strict=True):
            if shard.tar == item["shard"]:
                rows = layer.dataset.table(part.index).to_pylist()
                return next((row for row in rows if row["sample_key"] == item["sample_key"]), None)
    return None


def _thumbnails(layer: Layer, row: dict[str, Any]) -> list[Markup]:
    if layer.record.kind == "images":
        return [data_url(layer.read_rows([row])[0]["image"], IMAGE_SIDE)]
    stored = row["members"]
    count = min(FRAMES, len(stored))
    evenly_spaced = [stored[int((n + 0.5) * len(stored) / count)] for n in range(count)]
    [sample] = layer.read_rows([row | {"members": evenly_spaced}])
    return [data_url(frame, FRAME_SIDE) for frame in sample["frames"]]

"""Read a dataset back as the records that stages take."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple

from primprep.sources.corpus import Box, Boxes, Media, Text
from primschema import Dataset
from primschema.tables import LOCATION_FIELDS

_LABELS = ("answers", "family", "start", "end", "true_moments")
_SHAPE = ("width", "height", "duration")


class StoredShard(NamedTuple):
    split: str
    number: int
    index_name: str
    media_ids: dict[str, str]
    """By sample key, in stored order."""


@dataclass
class StoredMedia:
    """A dataset's images or videos. The mappings are by media id.

    A record's boxes are the sample's, so the first may be the whole image.
    """

    shards: list[StoredShard] = field(default_factory=list)
    records: dict[str, Media] = field(default_factory=dict)
    row_counts: dict[str, int] = field(default_factory=dict)
    file_digests: dict[str, str] = field(default_factory=dict)

    @classmethod
    def of(cls, dataset: Dataset) -> "StoredMedia":
        stored = cls()
        for split, record in dataset.manifest.splits.items():
            for number, shard in enumerate(record.shards):
                media_ids = dict(stored._add_shard(dataset, split, shard.index))
                stored.shards.append(StoredShard(split, number, shard.index, media_ids))
            for row in dataset.media(split).drop_columns("texts").to_pylist():
                stored.records[row["media_id"]].file = row["file"]
                if row["file_xxh3"]:
                    stored.file_digests[row["media_id"]] = row["file_xxh3"]
        # In the order of a build, so that other splits of one corpus share the cache's partitions.
        stored.records = dict(sorted(stored.records.items()))
        return stored

    def _add_shard(self, dataset: Dataset, split: str, index: str) -> Iterator[tuple[str, str]]:
        kept: Any = dataset.manifest.settings.get("keep_columns", [])
        extra = [name for name in (*_LABELS, *kept) if name in dataset.schema.names]
        wanted = {"media_id", "text_id", "text", *extra, *_SHAPE}
        wanted |= {column.name for column in LOCATION_FIELDS}
        items = dataset.table(index, [name for name in dataset.schema.names if name in wanted])
        # A caption with several pairs has an item for each.
        texts = {(item["media_id"], item["text_id"]): item for item in items.to_pylist()}
        samples = {item["media_id"]: item for item in texts.values()}

        all_boxes = dataset.boxes_of(list(samples.values()))
        for (media_id, item), corners in zip(samples.items(), all_boxes, strict=True):
            boxes = Boxes(Box(str(row), tuple(box)) for row, box in enumerate(corners.tolist()))
            size = (item["width"], item["height"]) if item.get("width") else None
            if not size and dataset.task.whole_image_first and boxes:
                size = round(corners[0, 2]), round(corners[0, 3])
            record = Media(media_id, split, Path(), None, size, [], boxes, item.get("duration"))
            self.records.setdefault(media_id, record)  # A video may serve several splits.
            self.row_counts[media_id] = item["row_count"]
            yield item["sample_key"], media_id
        for (media_id, text_id), item in texts.items():
            values = {name: item[name] for name in extra}
            text = Text(text_id, item["text"], split=split, extra=values)
            self.records[media_id].texts.append(text)

"""The samples of a user's own task. An item is one text, with the columns that the task gave."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, NamedTuple

from primprep.engine.arrays import MatrixReader
from primprep.engine.results import Address, read_rows
from primprep.sources.boxes import box_rows
from primprep.sources.corpus import Media
from primprep.stages.parse import WORD_COLUMNS
from primprep.writing.feature_rows import FeatureRows
from primprep.writing.shards import ShardPlan
from primschema.hashing import item_id
from primschema.writer import Sample


class LabelledImage(NamedTuple):
    media: Media
    words: list[Address]
    labels: list[dict[str, Any]]
    features: FeatureRows | None


@dataclass(frozen=True)
class LabelledShard(ShardPlan):
    images: list[LabelledImage]

    def samples(self) -> Iterator[Sample]:
        all_words = read_rows((at for image in self.images for at in image.words), *WORD_COLUMNS)
        read = MatrixReader()
        for media, _, labels, features in self.images:
            items = [
                {
                    "item_id": item_id(media.id, text.id),
                    "media_id": media.id,
                    "text_id": text.id,
                    "text": text.text,
                    **next(all_words),
                    **label,
                }
                for text, label in zip(media.texts, labels, strict=True)
            ]
            boxes = box_rows(media, whole_image=True)
            yield Sample(media.id, items, boxes, features.read(read) if features else None)

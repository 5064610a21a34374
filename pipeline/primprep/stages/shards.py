"""Write the splits as shards. Workers take the words and features straight from the cache."""

from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from primprep.engine.arrays import read_matrix
from primprep.engine.cluster import Cluster
from primprep.engine.results import Address, Results, read_rows
from primprep.language.rules import Pair
from primprep.sources.corpus import Text
from primprep.stages.boxes import box_rows
from primprep.stages.items import item_columns
from primprep.stages.parse import WORD_COLUMNS
from primprep.stages.splits import ParsedImage, Splits
from primschema.manifest import FileRecord, ShardRecord, SplitRecord
from primschema.support.console import progress
from primschema.tables import COMPOSITION_ITEMS
from primschema.writer import Sample, write_shard


class _Item(NamedTuple):
    pair: Pair
    novelty: str
    heldout_pairs: list[str]


class _Caption(NamedTuple):
    text: Text
    words: Address
    items: list[_Item]


class _Image(NamedTuple):
    media_id: str
    size: tuple[int, int] | None
    boxes: NDArray[np.float32]
    features: Address | None
    captions: list[_Caption]


def write_splits(
    folder: Path,
    splits: Splits,
    parsed: Results[str],
    features: Mapping[str, Address],
    shard_size: int,
    cluster: Cluster,
) -> tuple[dict[str, SplitRecord], dict[str, FileRecord]]:
    def plan(image: ParsedImage) -> _Image:
        captions = [
            _Caption(
                text,
                parsed.address(text.text),
                [_Item(pair, splits.novelty(pair), splits.holdout.match(pair)) for pair in pairs],
            )
            for text, pairs, _ in image.captions
        ]
        media = image.media
        return _Image(media.id, media.size, box_rows(media), features.get(media.id), captions)

    shards = [
        (split, number, images[start : start + shard_size])
        for split, images in splits.images.items()
        for number, start in enumerate(range(0, len(images), shard_size))
    ]
    calls = ((folder, split, number, list(map(plan, images))) for split, number, images in shards)
    written: dict[int, ShardRecord] = {}
    files: dict[str, FileRecord] = {}
    with progress("shards", len(shards)) as advance:
        for position, (record, its_files) in cluster.map(_write, calls):
            written[position] = record
            files |= its_files
            advance(1)

    records = {
        split: SplitRecord(
            shards=[
                written[position] for position in sorted(written) if shards[position][0] == split
            ],
            novelty=splits.novelty_counts(split),
        )
        for split in splits.images
    }
    return records, files


def _write(
    folder: Path, split: str, number: int, images: list[_Image]
) -> tuple[ShardRecord, dict[str, FileRecord]]:
    return write_shard(folder, split, number, _samples(images), COMPOSITION_ITEMS)


def _samples(images: list[_Image]) -> Iterator[Sample]:
    addresses = (caption.words for image in images for caption in image.captions)
    all_words = read_rows(addresses, *WORD_COLUMNS)
    for image in images:
        width, height = image.size or (None, None)
        items = [
            item_columns(image.media_id, caption.text, words, pair)
            | words
            | {"width": width, "height": height, "novelty": novelty, "heldout_pairs": heldout}
            for caption, words in zip(image.captions, all_words, strict=False)
            for pair, novelty, heldout in caption.items
        ]
        features = read_matrix(image.features, "features") if image.features else None
        yield Sample(image.media_id, items, image.boxes, features)

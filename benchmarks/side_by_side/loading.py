"""Batches of 36 x 2048 features from the same tars, in one process, from the page cache."""

from collections.abc import Callable, Iterator
from functools import cache, partial
from itertools import cycle, islice
from pathlib import Path

import numpy as np
import torch
import webdataset
from torch import Tensor
from torch.utils.data import DataLoader

from primschema import Dataset
from primschema.hashing import checksum
from primtrain import ShardDataset, ShardSampler, collate

from .bench import Bench, write_lines
from .timing import Row, Way, require

_IMAGES, _BOXES, _WIDTH, _BATCH = 2400, 36, 2048, 64

Batches = Iterator[tuple[list[str], Tensor, Tensor]]
"""Each batch's media ids, features and boxes."""


@cache
def one_item_an_image(bench: Bench) -> Path:
    """A dataset of random features. With several items an image, the two would read unequally."""
    folder, random = bench.folder(), np.random.default_rng(0)
    images = _IMAGES // 10 if bench.miniature else _IMAGES
    words = cycle(
        f"A {colour} {thing} on the {place} next to two of the others ."
        for colour in ("green", "yellow", "pink", "old", "tall")
        for thing in ("kite", "chair", "lamp", "shirt")
        for place in ("street", "beach", "grass")
    )
    box = [[0, 0, 50, 50]] * (_BOXES - 1)
    lines = (
        {"id": number, "captions": [caption], "width": 99, "height": 99, "boxes": box}
        for number, caption in enumerate(islice(words, images))
    )
    features = random.integers(0, 1024, (images, _BOXES, _WIDTH), np.uint16).astype(np.float16)
    np.savez(folder / "features.npz", ids=np.arange(images), features=features / 1024)
    source = write_lines(folder / "captions.jsonl", lines)
    return bench.build("build", "custom", "--source", source, "--features", folder / "features.npz")


def plain_webdataset(root: Path) -> Batches:
    tars = [str(root / shard.tar) for shard in Dataset(root).manifest.splits["train"].shards]
    samples = webdataset.WebDataset(tars, shardshuffle=False).decode()
    columns = samples.to_tuple("json", "features.npy", "boxes.npy")
    for documents, *arrays in columns.batched(_BATCH):
        yield [each["media_id"] for each in documents], *map(torch.from_numpy, arrays)


def loading(bench: Bench) -> Iterator[Row]:
    root = one_item_an_image(bench)
    split = Dataset(root).manifest.splits["train"]

    theirs = partial(plain_webdataset, root)

    def epoch(
        columns: list[str] | None, *, train: bool, by_items: bool = False
    ) -> Callable[[], Batches]:
        dataset = ShardDataset(root, "train", columns=columns, dtype=torch.float16)

        def ours() -> Batches:
            sampler = ShardSampler(dataset, _BATCH, train=train)
            plain = DataLoader(dataset, batch_sampler=sampler, collate_fn=collate)
            for batch in plain if by_items else dataset.loader(sampler):
                yield batch["media_id"], batch["features"], batch["boxes"]

        return ours

    def way(work: str, target: str, ours: Callable[[], Batches]) -> Way:
        def agreement(*_: object) -> str:
            expected, found = checksums(theirs), checksums(ours)
            return require(expected == found and len(found) == split.items, "same bytes")

        return Way(work, drain(ours), agreement, bench.target(target, ""))

    items = ShardDataset(root, "train", dtype=torch.float16)
    order = np.random.default_rng(0).permutation(len(items)).tolist()

    def one_by_one() -> Batches:
        for item in map(items.__getitem__, order):
            yield [item["media_id"]], item["features"][None], item["boxes"][None]

    ways = [
        way("Loading 36 x 2048 features", "5x", epoch(["media_id"], train=False)),
        way("  shuffled, with masks and all columns", "6x", epoch(None, train=True)),
        way("  the same, through items and collate", "", epoch(None, train=True, by_items=True)),
        way("  dataset[i], in random order", "3x", one_by_one),
    ]
    yield Row(drain(theirs), ways, split.items, "samples", brief=True)


def drain(batches: Callable[[], Batches]) -> Callable[[], int]:
    return lambda: sum(1 for _ in batches())


def checksums(batches: Callable[[], Batches]) -> list[tuple[str, ...]]:
    return sorted(
        (media_id, *(checksum(array.numpy().tobytes()) for array in arrays))
        for batch in batches()
        for media_id, *arrays in zip(*batch, strict=True)
    )

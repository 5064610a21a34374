"""ShardStream beside plain webdataset, over HTTP beside a folder, and as the shards grow."""

import gc
import subprocess
import sys
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import psutil
import torch
from torch.utils.data import DataLoader, get_worker_info

from primschema import Manifest
from primschema.manifest import MANIFEST_NAME, SplitRecord
from primschema.tasks import VQA
from primschema.writer import Sample, write_shard
from primtrain import ShardStream

from .bench import Bench
from .loading import Batches, checksums, drain, plain_webdataset
from .timing import Row, Way, require

_SHARDS, _REGIONS, _BATCH = 8, 36, 64
_QUESTION = "What colour is the big rubber cube to the left of the ball ?"


def streaming(bench: Bench) -> Iterator[Row]:
    """With one item an image, since webdataset would otherwise count a sample as several items."""
    images = 20 if bench.miniature else 1000
    root = questions(bench.folder(), _SHARDS, images, width=2048)
    count = _SHARDS * images

    def ours(location: str | Path, **options: Any) -> Callable[[], Batches]:
        stream = ShardStream(location, "train", _BATCH, dtype=torch.float16, **options)
        return lambda: ((each["media_id"], each["features"], each["boxes"]) for each in stream)

    def way(work: str, batches: Callable[[], Batches], target: str = "") -> Way:
        def agreement(*_: object) -> str:
            return require(checksums(batches) == expected and len(expected) == count, "same bytes")

        return Way(work, drain(batches), agreement, bench.target(target, ""))

    theirs, local = partial(plain_webdataset, root), ours(root)
    expected = checksums(theirs)
    ways = [
        way("Streaming, with checksums and masks", local, "1x"),
        way("  only the columns that masks need", ours(root, columns=["media_id"])),
    ]
    yield Row(drain(theirs), ways, count, "items")
    with served(root) as url:
        yield Row(
            drain(local), [way("  over HTTP, to a folder", ours(url), "0.8x")], count, "items"
        )
    yield _memory(bench, images // 2)


def _memory(bench: Bench, images: int) -> Row:
    few, many = (questions(bench.folder(), n, images, width=128) for n in (_SHARDS, 10 * _SHARDS))

    def peak(root: Path) -> float:
        stream = ShardStream(root, "train", _BATCH).compose(_own_megabytes)
        # Otherwise the worker's first full collection would copy the pages that it inherited.
        gc.freeze()
        try:
            return max(DataLoader(stream, batch_size=None, num_workers=1))
        finally:
            gc.unfreeze()

    def finding(before: float, after: float) -> str:
        return f"a worker's peak: {before:.0f} MB, then {after:.0f} MB"

    way = Way(f"  {10 * _SHARDS} shards, to {_SHARDS}", partial(peak, many), finding)
    return Row(partial(peak, few), [way], 10 * _SHARDS * images, "items", _SHARDS * images)


def _own_megabytes(batches: Iterable[object]) -> Iterator[float]:
    """The memory that this worker shares with no other process, after every fourth batch."""
    assert get_worker_info()
    for number, _ in enumerate(batches):
        if number % 4 == 0:
            yield psutil.Process().memory_full_info().uss / 1e6


def questions(root: Path, shards: int, images: int, width: int) -> Path:
    """A VQA dataset of random features and effects."""
    random, words = np.random.default_rng(0), _QUESTION.split()
    text = {"text": _QUESTION, "answers": ["red"], "key_words": words[4:7]}
    text |= dict.fromkeys(("words", "lemmas", "upos", "xpos"), words)
    text |= {name: list(range(len(words))) for name in ("char_starts", "char_ends")}

    def sample(name: str) -> Sample:
        item = text | dict.fromkeys(("item_id", "media_id", "text_id"), name)
        for column, length in (("word_effects", len(words)), ("visual_effects", _REGIONS)):
            item[column] = random.random(length, np.float32).tolist()
        features = random.integers(0, 0x3C00, (_REGIONS, width), np.uint16).view(np.float16)
        return Sample(name, [item], random.random((_REGIONS, 4), np.float32), features)

    written = [
        write_shard(root, "train", n, (sample(f"{n}-{i}") for i in range(images)), VQA.schema)
        for n in range(shards)
    ]
    manifest = Manifest(
        task=VQA.name,
        name="random",
        corpus="random",
        feature_dim=width,
        splits={"train": SplitRecord(shards=[shard for shard, _ in written])},
        files={name: file for _, files in written for name, file in files.items()},
    )
    (root / MANIFEST_NAME).write_text(manifest.to_json())
    return root


@contextmanager
def served(root: Path) -> Iterator[str]:
    command = [sys.executable, str(Path(__file__).with_name("file_server.py")), str(root)]
    with subprocess.Popen(command, stdout=subprocess.PIPE) as server:
        try:
            assert server.stdout
            yield f"http://127.0.0.1:{int(server.stdout.readline())}"
        finally:
            server.kill()

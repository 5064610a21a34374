"""Check a dataset against its manifest: every file, index and array."""

import hashlib
import json
import tarfile
from collections import Counter
from collections.abc import Callable, Iterator
from itertools import groupby
from operator import itemgetter
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from primschema.errors import DatasetError
from primschema.manifest import ShardRecord
from primschema.reader import Dataset
from primschema.tables import ITEMS_BY_TASK, LOCATION_FIELDS

_CHUNK_BYTES = 8 << 20
_LOCATION_COLUMNS = {field.name for field in LOCATION_FIELDS}


def verify(dataset: Dataset, advance: Callable[[int], None] = lambda files: None) -> list[str]:
    """Every fault found, each naming its file. `advance` is told as files are finished."""
    manifest = dataset.manifest
    shards = [shard for split in manifest.splits.values() for shard in split.shards]
    sharded = {name for shard in shards for name in (shard.tar, shard.index)}
    problems: list[str] = []
    for name in sorted(manifest.files.keys() - sharded):
        problems += _check_file(dataset, name)
        advance(1)
    for shard in shards:
        damage = [*_check_file(dataset, shard.tar), *_check_file(dataset, shard.index)]
        problems += damage or _check_shard(dataset, shard)
        advance(2)
    problems += _check_for_strays(dataset)
    return problems or list(_check_totals(dataset))


def _check_file(dataset: Dataset, name: str) -> Iterator[str]:
    expected = dataset.manifest.files[name]
    sha256, size = hashlib.sha256(), 0
    try:
        with dataset.filesystem.open(dataset.path(name), "rb") as file:
            while chunk := file.read(_CHUNK_BYTES):
                sha256.update(chunk)
                size += len(chunk)
    except FileNotFoundError:
        yield f"{name} is missing"
        return
    if size != expected.size:
        yield f"{name} has {size:,} bytes, not {expected.size:,}"
    elif sha256.hexdigest() != expected.sha256:
        yield f"{name} is altered: its SHA-256 differs from the manifest's"


def _check_shard(dataset: Dataset, shard: ShardRecord) -> list[str]:
    """The files are as they were written; this checks that they agree with each other."""
    table = dataset.table(shard.index)
    for field in ITEMS_BY_TASK[dataset.manifest.task]:
        if field.name not in table.schema.names or table[field.name].type != field.type:
            return [f"{shard.index} has no column {field.name} of type {field.type}"]
    samples = [list(rows) for _, rows in groupby(table.to_pylist(), itemgetter("sample_key"))]
    if (len(samples), len(table)) != (shard.media, shard.items):
        return [f"{shard.index} has other numbers of samples and items than the manifest gives"]

    with (
        dataset.filesystem.open(dataset.path(shard.tar), "rb") as file,
        tarfile.open(fileobj=file, mode="r:") as tar,
    ):
        documents = {member.name: member for member in tar if member.name.endswith(".json")}
        if list(documents) != [f"{rows[0]['sample_key']}.json" for rows in samples]:
            return [f"{shard.tar} holds other samples than {shard.index} lists"]
        for member, rows in zip(documents.values(), samples, strict=True):
            file.seek(member.offset_data)
            if fault := _sample_fault(dataset, rows, json.loads(file.read(member.size))):
                return [f"{shard.tar}, sample {rows[0]['sample_key']}: {fault}"]
    return []


def _sample_fault(
    dataset: Dataset, rows: list[dict[str, Any]], document: dict[str, Any]
) -> str | None:
    items = [{k: v for k, v in row.items() if k not in _LOCATION_COLUMNS} for row in rows]
    if items != document["items"]:
        return "its items differ from those in the index"
    try:
        arrays = dataset.features(rows[0]), dataset.boxes(rows[0])
    except DatasetError as error:
        return str(error)
    return None if all(np.isfinite(array).all() for array in arrays) else "it is not finite"


def _check_for_strays(dataset: Dataset) -> Iterator[str]:
    """Other tools find shards by pattern, so they would read one that the manifest lacks."""
    for split in dataset.manifest.splits:
        for path in dataset.filesystem.find(dataset.path(split)):
            name = path.removeprefix(dataset.path(""))
            if name.endswith((".tar", ".parquet")) and name not in dataset.manifest.files:
                yield f"{name} is not in the manifest"


def _check_totals(dataset: Dataset) -> Iterator[str]:
    manifest = dataset.manifest
    for kind, tally in manifest.counts.items():
        if tally.read != tally.kept + tally.excluded + tally.dropped:
            yield f"manifest.json: the {kind} counts do not add up"

    stored: set[str] = set()
    trained_on: set[str] = set()
    for split in sorted(manifest.splits, key=lambda name: name != "train"):
        ids = dataset.items(split, ["item_id", "media_id"])
        repeats = [item for item, n in Counter(ids["item_id"].to_pylist()).items() if n > 1]
        if repeats:
            yield f"{split} has item {repeats[0]} more than once"
        media = set(ids["media_id"].unique().to_pylist())
        if shared := media & trained_on:
            yield f"{split} shares {len(shared):,} media with train, such as {min(shared)}"
        if split == "train":
            trained_on = media
            yield from _check_episodes(dataset, ids["item_id"])
        stored |= media
    if "media" in manifest.counts and len(stored) != manifest.counts["media"].kept:
        yield f"manifest.json: its shards hold {len(stored):,} media, not the number kept"


def _check_episodes(dataset: Dataset, training_ids: pa.ChunkedArray) -> Iterator[str]:
    episodes = dataset.episodes()
    for column in ("support_modifier", "support_noun", "query"):
        known = pc.is_in(pc.list_flatten(episodes[column]), training_ids)
        if not pc.all(known, min_count=0).as_py():
            yield f"the episodes' {column} holds an item that is not in train"

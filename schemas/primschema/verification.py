"""Check a dataset against its manifest: every file, index and array."""

import hashlib
import io
import json
import tarfile
from collections import Counter
from collections.abc import Callable, Iterator
from itertools import groupby, pairwise, zip_longest
from operator import itemgetter
from typing import Any, NamedTuple

import numpy as np
import orjson
import pyarrow as pa
import pyarrow.compute as pc

from primschema._shared.text import counted, printable
from primschema.layers.verification import check_layers
from primschema.manifest import LAYERS_FOLDER, ShardRecord
from primschema.reader import Dataset
from primschema.storage.members import BOXES, features_member
from primschema.tables import LOCATION_FIELDS, OPTIONAL_COLUMNS
from primschema.tasks import FORMATS, inferred_format

_PROBLEMS_SHOWN = 5
_TAR_BUFFER_BYTES = 64 << 10
_LOCATION_COLUMNS = {field.name for field in LOCATION_FIELDS}

# A sample's members by extension, each with its offset in the tar.
_Members = dict[str, tuple[int, bytes]]


class Verification(NamedTuple):
    """The result of checking a dataset against its manifest. It is `ok` if it has no problems."""

    dataset: Dataset
    problems: list[str]

    def __repr__(self) -> str:
        root = printable(self.dataset.root)
        files = counted(len(self.dataset.manifest.files), "file")
        if self.ok:
            return f"{root} is sound: {files}, {counted(sum(self.dataset.sizes.values()), 'item')}"
        lines = [f"{root} is damaged: {counted(len(self.problems), 'problem')}"]
        lines += map(printable, self.problems[:_PROBLEMS_SHOWN])
        if len(self.problems) > _PROBLEMS_SHOWN:
            lines.append("... (`problems` lists them all)")
        return "\n  ".join(lines)

    @property
    def ok(self) -> bool:
        return not self.problems


def verify(dataset: Dataset, advance: Callable[[int], None] = lambda files: None) -> list[str]:
    """Every problem found, each naming its file. `advance` gets the count of files finished."""
    manifest = dataset.manifest
    shards = [shard for split in manifest.splits.values() for shard in split.shards]
    sharded = {name for shard in shards for name in (shard.tar, shard.index)}
    problems: list[str] = []
    for name in sorted(manifest.files.keys() - sharded):
        problems += _DigestingReader(dataset, name).damage()
        advance(1)
    schemas: dict[str, pa.Schema] = {}
    for shard in shards:
        problems += _check_shard(dataset, shard, schemas)
        advance(2)
    problems += _check_columns_agree(schemas)
    problems += _check_for_strays(dataset)
    return problems or [*_check_totals(dataset), *check_layers(dataset)]


class _DigestingReader(io.RawIOBase):
    """Reads a file from start to end, and compares its size and digest with the manifest's."""

    def __init__(self, dataset: Dataset, name: str) -> None:
        self._name, self._expected = name, dataset.manifest.files[name]
        self._chunks = dataset.storage.chunks(dataset.path(name), self._expected.size)
        self._unread = memoryview(b"")
        self._sha256, self._size, self._missing = hashlib.sha256(), 0, False

    def read(self, size: int = -1) -> bytes:
        self._unread = self._unread or memoryview(self._next_chunk())
        data = self._unread if size < 0 else self._unread[:size]
        self._unread = self._unread[len(data) :]
        return bytes(data)

    def damage(self) -> list[str]:
        while self._next_chunk():
            pass
        if self._missing:
            return [f"{self._name} is missing"]
        if self._size > self._expected.size:
            return [f"{self._name} has more than its {self._expected.size:,} bytes"]
        if self._size < self._expected.size:
            return [f"{self._name} has {self._size:,} bytes, not {self._expected.size:,}"]
        if self._sha256.hexdigest() != self._expected.sha256:
            return [f"{self._name} is altered: its SHA-256 differs from the manifest's"]
        return []

    def _next_chunk(self) -> bytes:
        try:
            chunk = next(self._chunks, b"")
        except FileNotFoundError:
            self._missing, chunk = True, b""
        self._sha256.update(chunk)
        self._size += len(chunk)
        return chunk


def _check_shard(dataset: Dataset, shard: ShardRecord, schemas: dict[str, pa.Schema]) -> list[str]:
    """Check a shard, reading its tar only once, and add its index's columns to `schemas`."""
    file = _DigestingReader(dataset, shard.tar)
    if index_damage := _DigestingReader(dataset, shard.index).damage():
        return file.damage() + index_damage
    try:
        table = dataset.table(shard.index)
        schemas[shard.index] = table.schema
        fault = _disagreement(dataset, shard, table, file)
    except (tarfile.TarError, ValueError) as error:
        fault = f"{shard.tar} cannot be read with {shard.index}: {error}"
    return file.damage() or ([fault] if fault else [])


def _disagreement(
    dataset: Dataset, shard: ShardRecord, table: pa.Table, file: io.RawIOBase
) -> str | None:
    name = dataset.manifest.task
    task = FORMATS[name] if name in FORMATS else inferred_format(name, table.schema)
    for field in task.schema:
        if field.name in OPTIONAL_COLUMNS.difference(table.schema.names):
            continue
        if field.name not in table.schema.names or table[field.name].type != field.type:
            return f"{shard.index} has no column {field.name} of type {field.type}"
    samples = [list(rows) for _, rows in groupby(table.to_pylist(), itemgetter("sample_key"))]
    if (len(samples), len(table)) != (shard.media, shard.items):
        return f"{shard.index} and the manifest disagree on the number of samples or items"

    with tarfile.open(fileobj=file, mode="r|", bufsize=_TAR_BUFFER_BYTES) as tar:
        for rows, stored in zip_longest(samples, _samples_in(tar)):
            if not rows or not stored or stored[0] != rows[0]["sample_key"]:
                return f"{shard.tar} holds other samples than {shard.index} lists"
            if not _same_items(rows, stored[1], table.schema):
                return f"{shard.tar}, sample {stored[0]}: its items differ from those in the index"
            if fault := _sample_fault(dataset, shard, rows, stored[1]):
                return f"{shard.tar}, sample {stored[0]}: {fault}"
    return None


def _samples_in(tar: tarfile.TarFile) -> Iterator[tuple[str, _Members]]:
    for key, entries in groupby(tar, lambda entry: entry.name.partition(".")[0]):
        members = {}
        for entry in entries:
            if entry.isfile() and (content := tar.extractfile(entry)):
                members[entry.name.partition(".")[2]] = (entry.offset_data, content.read())
        yield key, members


def _same_items(rows: list[dict[str, Any]], members: _Members, schema: pa.Schema) -> bool:
    """Whether a sample's JSON member holds the items that the index has."""
    indexed = [{k: v for k, v in row.items() if k not in _LOCATION_COLUMNS} for row in rows]
    document = json.loads(members["json"][1]) if "json" in members else None
    stored = document.get("items") if isinstance(document, dict) else None
    if stored == indexed:
        return True
    # The index rounds to float32 and fills in missing keys, and JSON has null for NaN.
    columns = pa.struct([field for field in schema if field.name not in _LOCATION_COLUMNS])
    try:
        typed = pa.array(stored, columns).to_pylist()
        unindexed = set().union(*stored or ()) - indexed[0].keys()
    except (TypeError, ValueError, OverflowError):
        return False
    return not unindexed and orjson.dumps(typed) == orjson.dumps(indexed)


def _sample_fault(
    dataset: Dataset, shard: ShardRecord, rows: list[dict[str, Any]], members: _Members
) -> str | None:
    first = rows[0]
    location = itemgetter(*_LOCATION_COLUMNS)
    if first["shard"] != shard.tar or any(location(row) != location(first) for row in rows):
        return "its items point elsewhere"

    width = dataset.manifest.feature_dim
    arrays = [features_member(width)] if width else []
    for member in arrays if first[BOXES.offset] is None else [*arrays, BOXES]:
        offset, data = members.get(f"{member.field}.npy", (-1, b""))
        if offset != first[member.offset]:
            return f"its {member.field} are not where the index has them"
        if not np.isfinite(member.decode(np.frombuffer(data, np.uint8), first)).all():
            return "it is not finite"
    return None


def _check_columns_agree(schemas: dict[str, pa.Schema]) -> Iterator[str]:
    for first, other in pairwise(schemas):
        if schemas[other] != schemas[first]:
            yield f"{other} has other columns than {first}"


def _check_for_strays(dataset: Dataset) -> Iterator[str]:
    """Find shards that the manifest does not list. Tools that glob would read them."""
    parents = ["", *(f"{LAYERS_FOLDER}/{layer}/" for layer in dataset.manifest.layers)]
    for folder in (parent + split for parent in parents for split in dataset.manifest.splits):
        for name in (f"{folder}/{file}" for file in dataset.storage.names_in(dataset.path(folder))):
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
        if not manifest.shared_images and (shared := media & trained_on):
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

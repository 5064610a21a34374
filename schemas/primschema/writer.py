"""Write one shard: a WebDataset tar, and the Parquet file that indexes it by byte offset."""

import json
import os
from collections.abc import Iterable, Mapping
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path
from types import MappingProxyType
from typing import Any, BinaryIO

import numpy as np
import orjson
import pyarrow as pa
import pyarrow.parquet as pq
from numpy.typing import NDArray

from primschema.hashing import checksum, file_sha256
from primschema.manifest import FileRecord, ShardRecord
from primschema.storage.tar_writing import add_member, end_archive, npy_bytes
from primschema.tables import LOCATION_FIELDS

_BUFFER_BYTES = 1 << 20


@dataclass(frozen=True)
class Sample:
    """An image or a video, with all its items. Items hold every column but the location ones."""

    media_id: str
    items: list[dict[str, Any]]
    boxes: NDArray[np.float32] | None
    features: NDArray[np.float16] | None


def write_shard(
    root: Path,
    split: str,
    number: int,
    samples: Iterable[Sample],
    schema: pa.Schema,
    converted: Mapping[str, pa.Array] = MappingProxyType({}),
) -> tuple[ShardRecord, dict[str, FileRecord]]:
    """Write shard `number` of a split. The same samples always give the same bytes.

    `schema` is a `TaskFormat.schema`. A column that an item lacks is null. `converted` has those
    of the items' columns that the caller holds in Arrow too, which saves converting them again.
    """
    own = [field for field in schema if field not in LOCATION_FIELDS]
    names = {field.name for field in own}
    tar_name = f"{split}/shard-{number:05d}.tar"
    index_name = f"{split}/items-{number:05d}.parquet"
    (root / split).mkdir(parents=True, exist_ok=True)

    items: list[dict[str, Any]] = []
    locations: list[dict[str, Any]] = []
    counts: list[int] = []
    with (root / tar_name).open("wb", _BUFFER_BYTES) as tar:
        for sample in samples:
            if not all(map(names.issuperset, sample.items)):
                unknown = set().union(*sample.items) - names
                raise ValueError(f"{sample.media_id} has {min(unknown)!r}, which is not a column")
            # The key is not the media id: WebDataset cuts keys at a dot, so two ids could merge.
            location = _add_sample(tar, f"{number:05d}-{len(counts):06d}", sample)
            items += sample.items
            locations.append(location | {"shard": tar_name})
            counts.append(len(sample.items))
        end_archive(tar)
    with ThreadPoolExecutor(1) as thread:  # The index is made while the tar goes to the disk.
        sealing = thread.submit(seal, root / tar_name)
        columns = _columns(items, [field for field in own if field.name not in converted])
        columns |= converted
        sample_of_item = np.repeat(np.arange(len(counts)), counts)
        for name, column in _columns(locations, LOCATION_FIELDS).items():
            columns[name] = column.take(sample_of_item)
        table = pa.table(columns, schema=pa.schema([*own, *LOCATION_FIELDS]))
        pq.write_table(table, root / index_name, compression="zstd")

    record = ShardRecord(tar=tar_name, index=index_name, media=len(counts), items=len(items))
    return record, {tar_name: sealing.result(), index_name: seal(root / index_name)}


def seal(path: Path) -> FileRecord:
    """Flush a finished file to the disk, and describe it for the manifest."""
    with path.open("rb+") as file:
        os.fsync(file.fileno())
    return FileRecord(size=path.stat().st_size, sha256=file_sha256(path))


def _columns(rows: list[dict[str, Any]], fields: list[pa.Field]) -> dict[str, pa.Array]:
    columns = pa.array(rows, pa.struct(fields)).flatten()
    return {field.name: column for field, column in zip(fields, columns, strict=True)}


def _add_sample(tar: BinaryIO, key: str, sample: Sample) -> dict[str, Any]:
    given = (("boxes", sample.boxes, "<f4"), ("features", sample.features, "<f2"))
    arrays = {field: array.astype(dtype) for field, array, dtype in given if array is not None}
    row_counts = {len(array) for array in arrays.values()}
    if len(row_counts) != 1:
        raise ValueError(
            f"{sample.media_id} needs features or boxes, with equally many rows if both"
        )

    location: dict[str, Any] = {"sample_key": key, "row_count": row_counts.pop()}
    for field, array in arrays.items():
        data = npy_bytes(array)
        location[f"{field}_offset"] = add_member(tar, f"{key}.{field}.npy", data)
        location[f"{field}_size"] = len(data)
        location[f"{field}_xxh3"] = checksum(data)

    document = {"media_id": sample.media_id, "items": sample.items}
    add_member(tar, f"{key}.json", _ascii_json(document))
    return location


def _ascii_json(document: dict[str, Any]) -> bytes:
    """JSON in ASCII, which is safe to read in any encoding. NaN and infinity become null."""
    data = orjson.dumps(document, default=lambda numpy_value: numpy_value.tolist())
    if data.isascii():
        return data
    # orjson is four times as fast, but cannot escape.
    return json.dumps(orjson.loads(data), separators=(",", ":")).encode()

"""Write one shard: a WebDataset tar, and the Parquet file that indexes it by byte offset."""

import io
import json
import os
import tarfile
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
from numpy.typing import NDArray

from primschema.hashing import checksum, file_sha256
from primschema.manifest import FileRecord, ShardRecord


@dataclass(frozen=True)
class Sample:
    """An image or a video, with all its items. Items hold every column but the location ones."""

    media_id: str
    items: list[dict[str, Any]]
    boxes: NDArray[np.float32] | None
    features: NDArray[np.float16] | None


def write_shard(
    root: Path, split: str, number: int, samples: Iterable[Sample], schema: pa.Schema
) -> tuple[ShardRecord, dict[str, FileRecord]]:
    """Write shard `number` of a split. The same samples always give the same bytes."""
    tar_name = f"{split}/shard-{number:05d}.tar"
    index_name = f"{split}/items-{number:05d}.parquet"
    (root / split).mkdir(parents=True, exist_ok=True)

    rows: list[dict[str, Any]] = []
    media = 0
    with tarfile.open(root / tar_name, "w", format=tarfile.USTAR_FORMAT) as tar:
        for sample in samples:
            # Never a user's id: WebDataset cuts a key at its first dot and merges what then agrees.
            location = _add_sample(tar, f"{number:05d}-{media:06d}", sample)
            rows += [{**item, "shard": tar_name, **location} for item in sample.items]
            media += 1
    pq.write_table(pa.Table.from_pylist(rows, schema), root / index_name, compression="zstd")

    record = ShardRecord(tar=tar_name, index=index_name, media=media, items=len(rows))
    return record, {name: seal(root / name) for name in (tar_name, index_name)}


def seal(path: Path) -> FileRecord:
    """Flush a finished file to the disk, and describe it for the manifest."""
    with path.open("rb+") as file:
        os.fsync(file.fileno())
    return FileRecord(size=path.stat().st_size, sha256=file_sha256(path))


def _add_sample(tar: tarfile.TarFile, key: str, sample: Sample) -> dict[str, Any]:
    given = (("boxes", sample.boxes, "<f4"), ("features", sample.features, "<f2"))
    arrays = {field: array.astype(dtype) for field, array, dtype in given if array is not None}
    row_counts = {len(array) for array in arrays.values()}
    if len(row_counts) != 1:
        raise ValueError(f"{sample.media_id} needs features, boxes, or a row of each for each")

    location: dict[str, Any] = {"sample_key": key, "row_count": row_counts.pop()}
    for field, array in arrays.items():
        npy = io.BytesIO()
        np.save(npy, np.ascontiguousarray(array), allow_pickle=False)
        data = npy.getvalue()
        location[f"{field}_offset"] = _add_member(tar, f"{key}.{field}.npy", data)
        location[f"{field}_size"] = len(data)
        location[f"{field}_xxh3"] = checksum(data)

    document = {"media_id": sample.media_id, "items": sample.items}
    _add_member(tar, f"{key}.json", json.dumps(document, separators=(",", ":")).encode())
    return location


def _add_member(tar: tarfile.TarFile, name: str, data: bytes) -> int:
    """Append a member with no owner or time, and return the offset of its data."""
    member = tarfile.TarInfo(name)
    member.size = len(data)
    offset = tar.offset + tarfile.BLOCKSIZE
    tar.addfile(member, io.BytesIO(data))
    return offset

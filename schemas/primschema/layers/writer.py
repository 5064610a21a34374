"""Write a layer's part of one shard, cut and keyed as that shard is."""

from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any, NamedTuple

import pyarrow as pa
import pyarrow.parquet as pq

from primschema.hashing import checksum
from primschema.layers.members import MISSING
from primschema.manifest import LAYERS_FOLDER, FileRecord, LayerShard
from primschema.storage.tar_writing import add_member, end_archive
from primschema.tables import LAYER_SAMPLES
from primschema.writer import seal

Written = tuple[LayerShard, dict[str, FileRecord]]


class LayerSample(NamedTuple):
    sample_key: str
    media_id: str
    members: Mapping[str, bytes]
    missing: str | None = None
    """Why it has no members. It is still written, so that the tars can be read side by side."""
    repaired: str | None = None


def write_samples(
    root: Path, layer: str, split: str, number: int, samples: Iterable[LayerSample]
) -> Written:
    folder = _make_folder(root, layer, split)
    tar_name, index_name = (
        f"{folder}/shard-{number:05d}.tar",
        f"{folder}/samples-{number:05d}.parquet",
    )
    rows: list[dict[str, Any]] = []
    with (root / tar_name).open("wb") as tar:
        for sample in samples:
            stored = {MISSING: sample.missing.encode()} if sample.missing else sample.members
            members = [
                {
                    "name": name,
                    "offset": add_member(tar, f"{sample.sample_key}.{name}", data),
                    "size": len(data),
                    "xxh3": checksum(data),
                }
                for name, data in stored.items()
            ]
            rows.append(sample._asdict() | {"tar": tar_name, "members": members})
        end_archive(tar)
    pq.write_table(pa.Table.from_pylist(rows, LAYER_SAMPLES), root / index_name, compression="zstd")
    files = {name: seal(root / name) for name in (tar_name, index_name)}
    return LayerShard(index=index_name, tar=tar_name), files


def write_columns(root: Path, layer: str, split: str, number: int, items: pa.Table) -> Written:
    """`items` has a row for each item of the shard, in its order, and begins with `item_id`."""
    name = f"{_make_folder(root, layer, split)}/items-{number:05d}.parquet"
    return _write_table(root, name, items)


def write_negatives(root: Path, layer: str, split: str, number: int, texts: pa.Table) -> Written:
    """`texts` has a row for each text of the shard's images or videos."""
    name = f"{_make_folder(root, layer, split)}/texts-{number:05d}.parquet"
    return _write_table(root, name, texts)


def _write_table(root: Path, name: str, table: pa.Table) -> Written:
    pq.write_table(table, root / name, compression="zstd")
    return LayerShard(index=name), {name: seal(root / name)}


def _make_folder(root: Path, layer: str, split: str) -> str:
    folder = f"{LAYERS_FOLDER}/{layer}/{split}"
    (root / folder).mkdir(parents=True, exist_ok=True)
    return folder

"""Layers written by hand, whose content tells which sample they belong to."""

import io
import zlib

import numpy as np
import pyarrow as pa
from PIL import Image

from primschema import Dataset
from primschema.layers.members import IMAGE_BOXES, frame_member
from primschema.layers.writer import LayerSample, write_columns, write_samples
from primschema.manifest import MANIFEST_NAME, LayerRecord
from primschema.storage.tar_writing import npy_bytes


def shade(media_id):
    return zlib.crc32(media_id.encode()) % 256


def _picture(media_id, form):
    data = io.BytesIO()
    Image.new("RGB", (6 + shade(media_id) % 3, 4), (shade(media_id),) * 3).save(data, form)
    return data.getvalue()


def _members(kind, name, media_id, rows, same_rows):
    if kind == "images":
        return {"png": _picture(media_id, "PNG"), IMAGE_BOXES: npy_bytes(np.ones((rows, 4), "f4"))}
    if kind == "frames":
        return {frame_member(number): _picture(media_id, "JPEG") for number in range(rows)}
    rows += not same_rows
    boxes = {} if same_rows else {f"{name}_boxes.npy": npy_bytes(np.ones((rows, 4), "f4"))}
    return boxes | {f"{name}.npy": npy_bytes(np.full((rows, 5), shade(media_id) / 256, "f2"))}


def add_layer(root, name, kind, lacking=(), same_rows=True, column="shade"):
    dataset, splits, files = Dataset(root), {}, {}
    for split, record in dataset.manifest.splits.items():
        splits[split] = []
        for number, shard in enumerate(record.shards):
            items = dataset.table(shard.index).to_pylist()
            if kind == "columns":
                rows = [{"item_id": i["item_id"], column: shade(i["media_id"])} for i in items]
                part, written = write_columns(root, name, split, number, pa.Table.from_pylist(rows))
            else:
                media = {i["sample_key"]: (i["media_id"], i["row_count"]) for i in items}
                samples = [
                    LayerSample(
                        key,
                        media_id,
                        _members(kind, name, media_id, rows, same_rows),
                        "no file" if media_id in lacking else None,
                    )
                    for key, (media_id, rows) in media.items()
                ]
                part, written = write_samples(root, name, split, number, samples)
            splits[split].append(part)
            files |= written
    manifest = dataset.manifest
    layer = LayerRecord(
        kind=kind,
        shards_digest=manifest.shards_digest,
        splits=splits,
        missing=len(lacking),
        feature_dim=5 * (kind == "features"),
        same_rows=same_rows,
    )
    changes = {"layers": manifest.layers | {name: layer}, "files": manifest.files | files}
    (root / MANIFEST_NAME).write_text(manifest.model_copy(update=changes).to_json())
    return root

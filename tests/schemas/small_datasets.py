"""Datasets written by hand, with arrays that tell their samples apart."""

import numpy as np

from primschema import Manifest
from primschema.manifest import SplitRecord
from primschema.tables import LOCATION_FIELDS
from primschema.tasks import COMPOSITIONS
from primschema.writer import Sample, write_shard

TAR = "train/shard-00000.tar"


def sample(media_id, rows, fill=1.0):
    blank = {field.name: None for field in COMPOSITIONS.schema if field not in LOCATION_FIELDS}
    items = [blank | {"item_id": f"{media_id}-{n}", "media_id": media_id} for n in range(2)]
    boxes = np.arange(rows * 4, dtype=np.float32).reshape(rows, 4)
    return Sample(media_id, items, boxes, np.arange(rows * 3).reshape(rows, 3) * np.float16(fill))


def write(root, task=COMPOSITIONS, **splits):
    records, files = {}, {}
    for split, samples in splits.items():
        if not samples:
            records[split] = SplitRecord(shards=[])
            continue
        shard, its_files = write_shard(root, split, 0, samples, task.schema)
        records[split] = SplitRecord(shards=[shard])
        files |= its_files
    manifest = Manifest(
        task=task.name, name="t", corpus="t", feature_dim=3, splits=records, files=files
    )
    (root / "manifest.json").write_text(manifest.to_json())
    return root


def write_many(root, count=24):
    return write(root, train=[sample(str(n), 1 + n % 7, fill=n) for n in range(count)])


def assert_same_arrays(dataset, expected):
    items = dataset.items("train").to_pylist()[::-1]
    assert items == expected.items("train").to_pylist()[::-1]
    read = zip(items, dataset.features_of(items), dataset.boxes_of(items), strict=True)
    for item, features, boxes in read:
        np.testing.assert_array_equal(features, expected.features(item))
        np.testing.assert_array_equal(boxes, expected.boxes(item))

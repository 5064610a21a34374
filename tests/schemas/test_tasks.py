"""Columns beyond a task's own, and tasks beyond the built-in three."""

import json
import math
import shutil

import numpy as np
import pyarrow as pa
import pytest

from primschema import Dataset, PrimError, TaskFormat, register_task
from primschema.tasks import COMPOSITIONS, FORMATS
from primschema.verification import verify
from primschema.writer import Sample
from schemas.small_datasets import TAR, sample, write

EXTRAS = [
    pa.field("score", pa.float32()),
    pa.field("vector", pa.list_(pa.float32())),
    pa.field("origin", pa.struct([("site", pa.string()), ("year", pa.int64())])),
]
TALLYING = TaskFormat("tallying", "Tallying", [pa.field("count", pa.int32())])


def with_values(media_id, **values):
    made = sample(media_id, 2)
    made.items[0].update(values)
    return made


def counting_sample(media_id, **values):
    item = {"item_id": media_id, "media_id": media_id, "text": "How many?", **values}
    return Sample(media_id, [item], None, np.ones((2, 3), np.float16))


@pytest.fixture
def registered(monkeypatch):
    monkeypatch.setattr(FORMATS, "_registered", {})
    register_task(TALLYING)


def test_extra_columns_are_written_read_and_verified(tmp_path):
    train = [
        with_values("1", score=0.1, vector=np.float32([0.1, 2]), origin={"site": "é"}),
        with_values("2", score=np.float32("nan"), origin={"site": "ü", "year": np.int64(7)}),
    ]
    dataset = Dataset(write(tmp_path, COMPOSITIONS.with_columns(EXTRAS), train=train, val=[]))
    first, blank, second, _ = dataset.items("train", ["score", "vector", "origin"]).to_pylist()
    assert first["score"] == first["vector"][0] == np.float32(0.1)
    assert blank == {"score": None, "vector": None, "origin": None}
    assert math.isnan(second["score"]) and second["origin"] == {"site": "ü", "year": 7}
    assert dataset.items("val").schema == dataset.items("train").schema == dataset.schema
    assert dataset.items("val", ["score"]).column_names == ["score"]
    assert dataset.task is COMPOSITIONS
    assert b"NaN" not in (tmp_path / TAR).read_bytes()
    assert verify(dataset) == []


def replace_files(root, other, *names):
    manifest = json.loads((root / "manifest.json").read_text())
    for name in names:
        shutil.copy(other / name, root / name)
        manifest["files"][name] = Dataset(other).manifest.files[name].model_dump()
    (root / "manifest.json").write_text(json.dumps(manifest))


def test_verify_compares_extra_columns_with_the_tar(tmp_path):
    task = COMPOSITIONS.with_columns(EXTRAS)
    root = write(tmp_path / "a", task, train=[with_values("1", score=0.1)])
    replace_files(root, write(tmp_path / "b", task, train=[with_values("1", score=0.2)]), TAR)
    (problem,) = verify(Dataset(root))
    assert "its items differ" in problem


def test_verify_finds_shards_whose_columns_differ(tmp_path):
    splits = {"train": [sample("1", 1)], "test": [sample("2", 1)]}
    root = write(tmp_path / "a", **splits)
    other = write(tmp_path / "b", COMPOSITIONS.with_columns(EXTRAS), **splits)
    replace_files(root, other, TAR, "train/items-00000.parquet")
    (problem,) = verify(Dataset(root))
    assert "has other columns than" in problem


@pytest.mark.parametrize(
    ("column", "message"),
    [
        (pa.field("noun", pa.string()), "already have a column 'noun'"),
        (pa.field("shard", pa.string()), "already have a column 'shard'"),
        (pa.field("raw", pa.list_(pa.binary())), "'raw' has the type list"),
    ],
)
def test_a_column_that_cannot_be_stored_is_refused(column, message):
    with pytest.raises(PrimError, match=message):
        COMPOSITIONS.with_columns([column])


def test_a_key_that_is_not_a_column_is_not_lost_silently(tmp_path):
    with pytest.raises(ValueError, match="'score', which is not a column"):
        write(tmp_path, train=[with_values("1", score=1)])


def test_a_registered_task_is_checked_against_its_format(tmp_path, registered):
    dataset = Dataset(write(tmp_path, TALLYING, train=[counting_sample("1", count=3)]))
    assert dataset.task is TALLYING and verify(dataset) == []
    register_task(TALLYING.with_columns([pa.field("colour", pa.string())]))
    (problem,) = verify(Dataset(tmp_path))
    assert "has no column colour" in problem


def test_a_task_that_is_not_registered_still_opens(tmp_path):
    task = TALLYING.with_columns([pa.field("duration", pa.float64())])
    dataset = Dataset(write(tmp_path, task, val=[], train=[counting_sample("1", count=3)]))
    (item,) = dataset.items("train").to_pylist()
    assert item["count"] == 3 and dataset.features(item).shape == (2, 3)
    assert dataset.task.schema == task.schema and dataset.task.medium == "video"
    assert verify(dataset) == []

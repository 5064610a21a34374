"""Building a task of a user's own."""

import numpy as np
import pyarrow as pa
import pytest

import primprep
from primprep.sample import write_sample
from primschema import PrimError, TaskFormat

FORMAT = TaskFormat("counting", "Count the objects", [pa.field("count", pa.int8())])


@pytest.fixture(scope="module")
def sample(tmp_path_factory):
    folder = tmp_path_factory.mktemp("sample")
    write_sample(folder, count=30, seed=0, parts=["coco", "clevr"])
    return folder


@pytest.fixture
def build(sample, scheduler, tmp_path):
    def run(label, corpus="captions", **settings):
        primprep.register_task(primprep.Task(FORMAT, label, corpus=corpus))
        places = {"source": sample, "out": tmp_path / "out", "cache": tmp_path / "cache"}
        return primprep.build_dataset(
            "counting", regions="none", scheduler=scheduler, **places, **settings
        )

    return run


@pytest.mark.parametrize("corpus", ["captions", "vqa"])
def test_each_text_becomes_an_item_with_its_label(build, corpus):
    def count(record):
        return {"count": np.int64(len(record["boxes"]))}

    dataset = build(count, corpus)
    assert primprep.verify_dataset(dataset).ok
    splits = {name: dataset.items(name).to_pylist() for name in dataset.manifest.splits}
    assert sum(map(len, splits.values())) == dataset.manifest.counts["text"].kept
    for item in splits["train"]:
        assert item["count"] == len(dataset.boxes(item)) - 1  # The first is the whole image.
        assert item["words"][0] in item["text"]
    foreseen = build(count, corpus, dry_run=True).splits
    assert {name: sizes["items"] for name, sizes in foreseen.items()} == {
        name: len(items) for name, items in splits.items()
    }


@pytest.mark.parametrize(
    ("label", "message"),
    [
        (3, "must be a dict with the task's columns: count"),
        ({"cout": 3}, "must be a dict with the task's columns: count"),
        ({"count": 2.5}, "cannot hold"),
        ({"count": 300}, "cannot hold"),
        ({"count": "many"}, "cannot hold"),
    ],
)
def test_a_label_that_does_not_fit_the_columns_is_refused(build, label, message, tmp_path):
    with pytest.raises(PrimError, match=message):
        build(lambda record: label)
    assert not (tmp_path / "out").exists()


def test_tasks_are_found_by_name():
    with pytest.raises(PrimError, match="Did you mean vqa"):
        primprep.build_dataset("vga")
    with pytest.raises(PrimError, match="`build_effects`"):
        primprep.build_dataset("vqa")
    with pytest.raises(PrimError, match="is built in"):
        primprep.register_task(primprep.Task(TaskFormat("vqa", "Mine", []), dict))
    with pytest.raises(PrimError, match="needs a label function"):
        primprep.Task(FORMAT)

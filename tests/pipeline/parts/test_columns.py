import json
import shutil
import threading
from functools import partial

import numpy as np
import pyarrow as pa
import pytest
import torch

import primprep
from pipeline.parts.results import captions, computed, items
from primschema import PrimError, UserCodeError


def length(record):
    counts = torch.tensor([[len(record["text"]), 0.5]] * 2, requires_grad=True)
    return {"characters": np.int64(len(record["text"])), "counts": counts}


@primprep.per_media
def file_size(record):
    size = record["image"].size if "image" in record else None
    return {"file_bytes": record["path"].stat().st_size, "seen": record["media_id"], "size": size}


@pytest.mark.parametrize("task", ["compositions", "vqa", "tvg"])
def test_stages_add_columns_and_are_reused(build, task):
    plain = items(build(task))
    dataset = build(task, stages=[length, file_size], shard_size=7)
    assert dataset.schema.field("counts").type == pa.list_(pa.list_(pa.float32()))
    for before, item in zip(plain, items(dataset), strict=True):
        assert item["item_id"] == before["item_id"]
        assert item["characters"] == len(item["text"])
        assert item["counts"] == [[len(item["text"]), 0.5]] * 2
        assert item["seen"] == item["media_id"] and item["file_bytes"] > 0
        assert task == "tvg" or item["size"] == [item["width"], item["height"]]
    assert computed(build(task, stages=[length, file_size])) == {}
    dry = build(task, stages=[length], dry_run=True)
    assert "stage-length" in [stage.stage for stage in dry.stages]


def test_a_media_stage_is_keyed_by_content_and_not_by_path(build, coco, folder):
    build(stages=[file_size])
    copy = shutil.copytree(coco, folder / "copy")
    assert computed(build(source=copy, stages=[file_size])) == {}
    with next(copy.rglob("*.jpg")).open("ab") as file:
        file.write(b"\0")
    assert "stage-file_size" in computed(build(source=copy, stages=[file_size]))


def test_partitions_may_differ_in_types_and_keys(build, write_lines):
    def late(record):
        return {"value": 0.5, "note": "last"} if record["number"] == 1199 else {"value": 1}

    dataset = build(source=write_lines(captions(1200, number=int)), stages=[late])
    assert next(r for r in dataset.stages if r.stage == "stage-late").computed_partitions > 1
    found = {(i["media_id"] == "1199.jpg", i["value"], i["note"]) for i in items(dataset)}
    assert found == {(False, 1.0, None), (True, 0.5, "last")}


def test_a_class_is_made_on_the_worker_and_gets_its_device(build):
    class Stamp:
        def __init__(self, word, device):
            self.stamp, self.lock = f"{word} on {device}", threading.Lock()

        def __call__(self, record):
            return {"stamp": self.stamp}

    assert items(build(stages=[partial(Stamp, "made")]))[0]["stamp"] == "made on cpu"
    with pytest.raises(PrimError, match=r"cannot be sent to the workers.*Pass a class"):
        build(stages=[Stamp("made", "cpu")])


@pytest.mark.parametrize(
    ("stage", "error", "message"),
    [
        (lambda record: 3, UserCodeError, "must give a dict of columns.\nIt failed on: {"),
        (lambda record: {"a": object()}, UserCodeError, "cannot be stored"),
        (lambda record: {"a": "x" if "cat" in record["text"] else 1}, UserCodeError, "one type"),
        (lambda record: {"a": b"bytes"}, PrimError, "stored as JSON"),
        (lambda record: {"text": "other"}, PrimError, "already have a column 'text'"),
        (lambda record: {}, PrimError, "gave no columns"),
    ],
)
def test_results_that_are_not_columns_are_refused(build, stage, error, message):
    with pytest.raises(error, match=message):
        build(stages=[stage])


def test_extra_keys_are_kept_as_columns(build, write_lines, capsys):
    records = captions(rank=int, tags=lambda n: ["a"] * (n % 2), other=str, mixed=lambda n: n or "")
    del records[3]["rank"]
    records[4]["caption"] = [{"text": "A big chair.", "rank": -4}]
    source = write_lines(records)
    for item in items(build(source=source, keep_columns=["rank", "tags"])):
        number = int(item["media_id"].removesuffix(".jpg"))
        assert item["rank"] == {3: None, 4: -4}.get(number, number)
        assert item["tags"] == ["a"] * (number % 2) and "other" not in item
    assert "not read: mixed, other" in capsys.readouterr().err
    for name, message in [("absent", "no record has"), ("mixed", "not all of one type")]:
        with pytest.raises(PrimError, match=message):
            build(source=source, keep_columns=[name])


def test_a_published_layout_has_extra_keys_too(build, sample, folder):
    clevr = shutil.copytree(sample / "clevr", folder / "clevr")
    for file in clevr.rglob("CLEVR_*_questions.json"):
        document = json.loads(file.read_text())
        for row in document["questions"]:
            row["program"] = [{"function": row["question"]}]
        file.write_text(json.dumps(document))
    asked = json.loads(next(clevr.rglob("CLEVR_val_questions.json")).read_text())["questions"][0]
    steps = [{"function": "scene", "_output": [0, 1]}, {"function": "count", "_output": 2}]
    (closure := clevr.parent / "own-closure").mkdir()
    (closure / "or_val.json").write_text(json.dumps({"questions": [asked | {"program": steps}]}))
    dataset = build("vqa", source=clevr, closure=closure, keep_columns=["program"])
    assert dataset.item("closure", 0)["program"] == [{"function": "scene"}, {"function": "count"}]
    kept = dataset.items("train").to_pylist()
    assert kept and all(item["program"] == [{"function": item["text"]}] for item in kept)

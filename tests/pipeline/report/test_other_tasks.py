"""A task with no checks or view of its own, and what Python users get back."""

import shutil

import pyarrow as pa
import pytest

import primprep as api
from pipeline.audit.planting import Copy
from pipeline.report.pages import Page
from primprep.tasks import TASKS, Task, register_task
from primschema import TaskFormat
from primschema.tasks import FORMATS

LENGTHS = TaskFormat("lengths", "Caption lengths", [pa.field("length", pa.int32())])


@pytest.fixture
def empty_registries(monkeypatch):
    def empty():
        for registry in (TASKS, FORMATS):
            monkeypatch.setattr(registry, "_registered", {})

    empty()
    return empty


@pytest.mark.parametrize("registered", [True, False])
def test_audit_inspect_and_report_take_a_fourth_task(
    primprep, built, tmp_path, scheduler, empty_registries, registered
):
    register_task(Task(LENGTHS, lambda record: {"length": len(record["text"])}))
    source, out = built / "world/coco", tmp_path / "set"
    dataset = api.build_dataset(
        "lengths", source=source, out=out, regions="none", scheduler=scheduler
    )
    if not registered:
        empty_registries()

    checks = primprep("audit", out, "--source", source, "--json")["checks"]
    assert list(checks) == ["shared_media", "twins", "unseen_words", "test_size", "models"]
    assert checks["twins"]["figures"]["files_compared"] == 48
    first = primprep("inspect", out, "--json")["examples"][0]
    assert f"length: {len(first['text'])}" in primprep("inspect", out).out
    assert "has none" in primprep("audit", out, "--parser", "builtin", status=1).err

    report = api.write_report(out, source=source, examples=2)
    page = Page(report.out.read_text("utf-8"))
    assert report.pictured == 2 and first["text"] in page.text
    assert ("Caption lengths" in page.text) == registered
    assert "data:image/jpeg" in dataset.show()._repr_html_()


def test_a_built_dataset_finds_pictures_that_are_not_named_after_their_ids(
    built, tmp_path, scheduler, empty_registries
):
    shutil.copy(min((built / "world/coco").rglob("*.jpg")), tmp_path / "picture.jpg")
    source = tmp_path / "captions.jsonl"
    source.write_text('{"image_id": "7", "image": "picture.jpg", "caption": "a red chair"}\n')
    register_task(Task(LENGTHS, lambda record: {"length": 0}))
    dataset = api.build_dataset(
        "lengths",
        source=source,
        out=tmp_path / "set",
        cache=tmp_path / "cache",
        regions="none",
        scheduler=scheduler,
    )
    split = max(dataset.sizes, key=dataset.sizes.get)
    assert "data:image/jpeg" in dataset.show(split)._repr_html_()


def test_results_are_described_briefly_and_name_settings_as_keywords(primprep, built, tmp_path):
    audit = api.audit_dataset(built / "vqa")
    assert repr(audit).startswith("No leak found (")
    assert "unchecked: Identical media" in repr(audit) and "pass:" not in repr(audit)
    assert "`source=`" in repr(audit) and "--" not in repr(audit)
    assert "--source or --images" in primprep("audit", built / "vqa").out
    assert "--source" in primprep("audit", built / "vqa", "--json")["checks"]["twins"]["message"]
    assert repr(api.inspect_dataset(built / "vqa")).endswith(f">\n{audit!r}")

    report = api.write_report(built / "vqa", examples=1)
    assert repr(report).startswith("<Report vqa-report.html: 1 example, 0 with pictures. No leak")

    root = Copy(built / "vqa").write(tmp_path / "set")
    assert repr(api.verify_dataset(root)).startswith(f"{root} is sound: ")
    (root / "rejects.parquet").unlink()
    damaged = f"{root} is damaged: 1 problem\n  rejects.parquet is missing"
    assert repr(api.verify_dataset(root)) == damaged

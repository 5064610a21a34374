import importlib
import shutil
import sys

import numpy as np
import pytest

import primprep
from pipeline.parts.results import captions, computed, items
from primprep.cli import main
from primschema import PrimError, UserCodeError


def even(record):
    return len(record["text"]) % 2 == 0


@pytest.mark.parametrize("task", ["compositions", "vqa", "tvg"])
def test_what_a_filter_removes_is_excluded_and_a_dry_run_agrees(build, task):
    whole = build(task).manifest.counts["text"]
    dry = build(task, filter=even, dry_run=True)
    dataset = build(task, filter=even)

    assert "filter" not in computed(dataset)
    assert all(map(even, items(dataset)))
    name, counts = dataset.manifest.settings["filter"], dataset.manifest.counts["text"]
    assert name.endswith(":even") and dataset.manifest.models["filter"].name == name
    assert counts.read == whole.read == counts.kept + counts.excluded + counts.dropped
    assert 0 < counts.kept < whole.kept
    assert counts.excluded_by_reason[f"filter {name}"] > 0
    assert {split: sizes["items"] for split, sizes in dry.splits.items()} == {
        split: record.items for split, record in dataset.manifest.splits.items()
    }


@pytest.mark.parametrize(
    ("task", "keep"),
    [
        ("vqa", lambda record: "yes" not in record["answers"]),
        ("tvg", lambda record: record["start"] > record["duration"] / 5),
    ],
)
def test_a_filter_sees_the_label(build, task, keep):
    kept = items(build(task, filter=keep))
    assert kept and all(map(keep, kept))
    assert not all(map(keep, items(build(task))))


def test_a_filter_sees_the_split_and_extra_keys(build, write_lines, capsys):
    def keep(record):
        return record["split"] == "test" or record["quality"] >= 20

    dataset = build(source=write_lines(captions(quality=int)), filter=keep)
    numbers = {int(item["media_id"].removesuffix(".jpg")) for item in items(dataset)}
    assert numbers == {0, 5, 10, 15, *range(20, 40)}
    assert "not read" not in capsys.readouterr().err


def test_an_image_stays_held_out_when_the_caption_that_shows_it_is_removed(build, write_lines):
    hiding = {"image": "1.jpg", "caption": "A red bus.", "split": "train"}
    source = write_lines([*captions(), hiding])
    dataset = build(source=source, filter=lambda record: "bus" not in record["text"])
    assert "1.jpg" not in {item["media_id"] for item in items(dataset)}
    assert dataset.manifest.counts["media"].excluded_by_reason == {"held out": 1}


def test_removed_records_do_not_dilute_the_drop_budget(build, write_lines, folder, coco):
    for number in range(10):
        (folder / f"{number}.jpg").write_text("not a picture")
        shutil.copy(next(coco.rglob("*.jpg")), folder / f"{10 + number}.jpg")
    with pytest.raises(PrimError, match="10 of 20 media records are bad"):
        build(
            source=write_lines(captions(1200, number=int)),
            filter=lambda record: record["number"] < 20,
            regions=lambda pictures: [[1]] * len(pictures),
            boxes="none",
        )


def test_a_changed_closure_value_reruns_the_filter(build):
    def longer_than(least):
        return lambda record: len(record["text"]) > least

    build(filter=longer_than(3))
    assert computed(build(filter=longer_than(3))) == {}
    assert computed(build(filter=longer_than(4))) == {"filter": "changed code"}


def test_a_class_is_not_given_the_device_in_place_of_a_forgotten_argument(build):
    class Without:
        def __init__(self, words):
            self.words = words

        def __call__(self, record):
            return not any(word in record["text"].split() for word in self.words)

    with pytest.raises(UserCodeError, match="missing 1 required positional argument: 'words'"):
        build(filter=Without)


def test_a_filter_that_keeps_nothing_is_refused(build):
    with pytest.raises(PrimError, match="kept none of the 300 texts"):
        build(filter=lambda record: False)


@pytest.mark.parametrize("verdict", [None, "False", (False, "too long"), 0.2])
def test_a_filter_must_give_true_or_false(build, write_lines, verdict):
    def keep(record):
        return verdict if record["number"] == 17 else np.True_

    with pytest.raises(UserCodeError, match=r"(?s)must give True or False.*'17\.jpg'"):
        build(source=write_lines(captions(number=int)), filter=keep)


@pytest.mark.parametrize("named", [False, True])
def test_a_module_that_was_imported_before_an_edit_is_imported_again(build, folder, named):
    def keep(record):
        from own_rules import short

        return short.keep(record)

    sys.path.append(str(folder))
    (folder / "own_rules").mkdir()
    file = folder / "own_rules/short.py"
    rule = "def keep(record):\n    return len(record['text']) > {}"
    file.write_text(rule.format(0))
    importlib.import_module("own_rules.short")
    for least in (30, 35):
        file.write_text(rule.format(least))
        dataset = build(filter="own_rules.short:keep" if named else keep)
        assert min(len(item["text"]) for item in items(dataset)) == least + 1


def test_an_error_shows_the_traceback_and_the_record(build, write_lines, caplog):
    def keep(record):
        return 1 / (record["number"] - 17) < 1

    with pytest.raises(UserCodeError) as raised:
        build(source=write_lines(captions(number=int)), filter=keep)
    message = str(raised.value)
    assert 'return 1 / (record["number"] - 17)' in message and "ZeroDivisionError" in message
    assert "'media_id': '17.jpg'" in message
    assert primprep.__path__[0] not in message
    assert "ZeroDivisionError" not in caplog.text, "Dask logged it too"


def test_a_named_filter_follows_its_files_and_the_command_shows_its_errors(
    build, folder, coco, scheduler, capsys
):
    source = "from own_limits import LEAST\ndef keep(r):\n    return LEAST < len(r['text'])"
    (folder / "own_filters.py").write_text(source)
    limits = folder / "own_limits.py"
    limits.write_text("LEAST = 0")
    everything = items(build(filter="own_filters:keep"))

    limits.write_text("LEAST = 0  # A comment.\nUNUSED = 1")
    assert computed(build(filter="own_filters:keep")) == {}
    limits.write_text("LEAST = 30")
    longer = items(build(filter="own_filters:keep"))
    assert len(longer) < len(everything) and min(len(item["text"]) for item in longer) == 31

    flags = ["--source", str(coco), "--regions", "none", "--scheduler", scheduler]
    for text, expected in [("LEAST = None", "return LEAST < len("), ("LEAST = (", "SyntaxError")]:
        limits.write_text(text)
        assert main(["build", "compcoco", *flags, "--filter", "own_filters:keep"]) == 1
        assert expected in capsys.readouterr().err


def test_a_filter_is_found_by_its_entry_point(build, folder, monkeypatch):
    (folder / "own_plugin.py").write_text("def keep(r):\n    return 'cat' not in r['text']")
    (info := folder / "own_plugin-1.dist-info").mkdir()
    (info / "METADATA").write_text("Name: own-plugin\nVersion: 1")
    (info / "entry_points.txt").write_text("[primprep.filters]\nno-cats = own_plugin:keep")
    monkeypatch.syspath_prepend(folder)
    assert build(filter="no-cats").manifest.counts["text"].excluded_by_reason["filter no-cats"]
    with pytest.raises(PrimError, match="Did you mean no-cats"):
        build(filter="no-cat")

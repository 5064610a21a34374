import os
import re
import shutil
from collections import Counter

import pytest

from pipeline.audit.planting import TASKS, Copy
from pipeline.report.pages import SHOWN, with_markup
from primschema import Dataset
from primschema._shared.text import byte_size, printable


@pytest.mark.parametrize("task", TASKS)
def test_inspect_gives_the_stored_sizes(primprep, built, task):
    result, printed = primprep("inspect", built / task, "--json"), primprep("inspect", built / task)
    assert (result["task"], result["audit"]["ok"]) == (task, True)
    for name, split in Dataset(built / task).manifest.splits.items():
        shown = result["splits"][name]
        assert (shown["media"], shown["items"]) == (split.media, split.items)
        assert Counter(shown["novelty"]) == Counter(split.novelty)
        assert re.search(rf"{name} +{split.media} +{split.items}\b", printed.out)
    assert all(example["text"] in printed.out for example in result["examples"])


@pytest.mark.parametrize("task", TASKS)
def test_a_users_text_does_nothing_to_a_terminal(primprep, built, tmp_path, monkeypatch, task):
    monkeypatch.setenv("FORCE_COLOR", "1")
    with_markup(built / task).write(tmp_path / "set")
    for printed in (primprep("inspect", "set"), primprep("audit", "set", status=1)):
        plain = re.sub(r"\x1b\[[\d;]*m", "", printed.out)
        assert SHOWN in plain
        assert "\x1b" not in plain
        assert "\u202e" not in plain


def test_rejects_are_grouped_by_reason(primprep, built, tmp_path):
    copy = Copy(built / "vqa")
    reasons = [
        "x1, y1, x2, y2 enclose nothing: 1, 2.5, 1, 9",
        "a.jpg: it is 640x480, but annotated as 10x20",
        "b_2.png: it is 5x6, but annotated as 7x1",
    ]
    copy.rejects = [
        {"record_id": f"{number}", "kind": "box", "action": "dropped", "reason": reason}
        for number, reason in enumerate(reasons)
    ]
    groups = primprep("inspect", copy.write(tmp_path / "set"), "--json")["rejects"]
    assert [(group["count"], group["reason"]) for group in groups] == [
        (2, "it is #x#, but annotated as #x#"),
        (1, "x1, y1, x2, y2 enclose nothing: #, #, #, #"),
    ]


def test_the_cache_is_listed_and_pruned(primprep, built, tmp_path):
    def stages(*flags):
        return {recipe["stage"] for recipe in primprep("cache", *flags, "--json")["recipes"]}

    assert "holds nothing" in primprep("cache").out
    cache = shutil.copytree(built / "cache", tmp_path / "cache")
    everything = stages()
    assert {"parse", "features", "episodes"} <= everything
    assert re.search(r"parse +\w{8} +builtin", primprep("cache").out)
    assert stages("--stage", "parse") == {"parse"}

    assert stages("--prune", "--dry-run") == stages() == everything
    for entry in cache.glob("episodes/*/*.arrow"):
        os.utime(entry, (0, 0))
    assert stages("--prune", "--older-than", 7) == {"episodes"}
    assert "removed" in primprep("cache", "--prune", "--stage", "parse").out
    assert stages() == everything - {"episodes", "parse"}
    assert "go with --prune" in primprep("cache", "--older-than", 7, status=1).err


def test_text_and_sizes_for_people():
    assert printable("a\tb\nc\x00\x9b é 犬") == "a b c\\x00\\x9b é 犬"
    assert printable("x" * 50, 5) == "xxxx…"
    sizes = [byte_size(size) for size in (0, 999, 1000, 999_999, 2.5e15)]
    assert sizes == ["0 B", "999 B", "1.0 kB", "1.0 MB", "2,500.0 TB"]

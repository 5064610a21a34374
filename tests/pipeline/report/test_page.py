import re
import shutil
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

from pipeline.audit.planting import TASKS, Copy
from pipeline.report.pages import SHOWN, Page, picture, with_markup
from primprep.report.paper import TABLE_3
from primprep.splits.holdout import NAMED
from primschema import Dataset
from primschema.display.colours import effect_colour, effect_tint


@pytest.fixture
def report(primprep):
    def run(dataset, *flags):
        result = primprep("report", dataset, *flags, "--json")
        return result, Page(Path(result["out"]).read_text(encoding="utf-8"))

    return run


def first_example(primprep, dataset):
    return primprep("inspect", dataset, "--json")["examples"][0]


@pytest.mark.parametrize("task", TASKS)
def test_a_page_holds_all_that_it_shows(report, built, task):
    result, page = report(built / task, "--source", built / "world", "--examples", 3)
    assert result["out"] == f"{task}-report.html"
    assert (result["examples"], result["pictured"], result["ok"]) == (3, 3, True)
    links = [v for e in page.elements for k, v in e.attributes.items() if k in ("href", "src")]
    assert all(link.startswith(("#", "data:")) for link in links)
    ids = {element.attributes.get("id") for element in page.elements}
    assert {link[1:] for link in links if link.startswith("#")} <= ids
    assert not page.all("script")
    assert any("default-src 'none'" in m.attributes.get("content", "") for m in page.all("meta"))
    assert str(built) not in page.text


@pytest.mark.parametrize("task", TASKS)
def test_a_users_text_stays_text(report, built, tmp_path, task):
    result, page = report(with_markup(built / task).write(tmp_path / "set"))
    assert not result["ok"]
    assert not [element for element in page.all("b") if element.attributes]
    assert page.text.count(SHOWN) >= 10
    assert "\x1b" not in page.text
    assert "\u202e" not in page.text


def test_words_and_boxes_are_drawn_as_stored(report, primprep, built):
    item = first_example(primprep, built / "vqa")
    result, page = report(built / "vqa", "--examples", 1)
    assert result["pictured"] == 0
    assert len(page.all("rect", "frame")) == 3

    words = [span for span in page.all("span", "word") if "title" in span.attributes]
    for at, effect in enumerate(item["word_effects"]):
        tint = f"background:{effect_tint(effect)}" if effect else None
        assert words[at].attributes.get("style") == tint
        assert words[at].has("high") == (at in item["word_high"])
    boxes = Dataset(built / "vqa").boxes(item)
    drawn = page.all("rect", "box")[: len(boxes)]
    for row, rect in zip(np.argsort(item["visual_effects"], kind="stable"), drawn, strict=True):
        x, y, across, down = (float(rect.attributes[n]) for n in ("x", "y", "width", "height"))
        assert [x, y, x + across, y + down] == pytest.approx(boxes[row], abs=0.11)
        assert rect.attributes["stroke"] == effect_colour(item["visual_effects"][row])
        assert rect.has("low") == (row in item["visual_low"])


def test_the_masks_shown_are_those_stored_or_that_would_be(report, primprep, built, tmp_path):
    def masked(page):
        words = [e for e in page.all("s", "masked") if "title" in e.attributes]
        return len(words), [rect.attributes["x"] for rect in page.all("rect", "masked")]

    examples = primprep("inspect", built / "tvg", "--json")["examples"]
    variants = [(i, i["masks"][0], v) for i in examples for v in ("equivariant", "invariant")]
    expected = (
        sum(len(masks[f"{name}_words"]) for _, masks, name in variants),
        [
            str(round(item["clip_starts"][clip] * (1000 / item["duration"]), 1))
            for item, masks, name in variants
            for clip in masks[f"{name}_visual"]
        ],
    )
    assert all(expected)
    assert masked(report(built / "tvg", "--examples", 3)[1]) == expected

    copy = Copy(built / "tvg")
    for item in copy.items("train"):
        item["masks"] = []
    assert masked(report(copy.write(tmp_path / "set"), "--examples", 3)[1]) == expected


def test_the_thumbnail_is_the_items_image_and_one_of_another_size_is_refused(
    report, primprep, built, tmp_path
):
    item = first_example(primprep, built / "compositions")
    assert item["novelty"] == "novel"
    source = shutil.copytree(built / "world/coco", tmp_path / "coco")
    (file,) = source.rglob(f"*{int(item['media_id']):012d}.*")
    _, page = report(built / "compositions", "--source", source, "--examples", 1)
    shown, original = (
        picture(page.all("image")[0].attributes["href"]),
        Image.open(file).convert("RGB"),
    )
    assert np.abs(np.asarray(shown, float) - np.asarray(original)).mean() < 3

    for spoil in (lambda: original.resize((50, 50)).save(file), lambda: file.write_text("no")):
        spoil()
        printed = primprep("report", built / "compositions", "--source", source, "--examples", 1)
        assert "0 with pictures" in printed.out
        assert f"{file.name} is not shown" in printed.err


def test_a_video_of_another_length_is_refused(primprep, built, tmp_path):
    copy = Copy(built / "tvg")
    for item in copy.items("train"):
        item["duration"] += 5
    printed = primprep("report", copy.write(tmp_path / "set"), "--source", built / "world")
    assert "0 with pictures" in printed.out
    assert "it lasts" in printed.err


@pytest.mark.parametrize(
    ("corpus", "images", "beside"),
    [("coco2014", 123_287, True), ("coco2014", 500, False), ("coco2017", 123_287, False)],
)
def test_the_papers_counts_stand_only_beside_its_corpus(
    report, built, tmp_path, corpus, images, beside
):
    copy = Copy(built / "compositions")
    tally = copy.manifest.counts["media"].model_copy(update={"read": images})
    copy.update(corpus=corpus, counts={"media": tally})
    _, page = report(copy.write(tmp_path / "set"))
    assert ("840 / 1,760" in page.text) == beside


def test_the_papers_table_has_its_pairs_and_totals():
    for counts in TABLE_3.values():
        assert set(counts) == set(NAMED["all"])
    assert sum(pair["test"][1] for pair in TABLE_3["flickr30k-entities"].values()) == 254


@pytest.mark.parametrize("task", ["vqa", "tvg"])
def test_size_is_bounded(report, built, tmp_path, task):
    copy, rows = Copy(built / task), 999
    sample = copy.splits["train"][0]
    item = sample.items[0] | {"visual_effects": np.linspace(0, 1, rows).tolist(), "masks": []}
    item |= {"visual_low": list(range(400)), "text": "long " * 1000}
    for name in ("words", "lemmas", "xpos", "word_effects", "char_starts", "char_ends"):
        item[name] = item[name] * 200
    if task == "tvg":
        edges = np.linspace(0, item["duration"], rows + 1).tolist()
        item |= {"clip_starts": edges[:-1], "clip_ends": edges[1:]}
        sample = replace(sample, features=sample.features[[0] * rows])
    else:
        sample = replace(sample, boxes=sample.boxes[[0] * rows])
    copy.splits["train"] = [replace(sample, items=[item])]
    reasons = ("".join(chr(97 + int(digit)) for digit in str(n)) * 500 for n in range(2000))
    copy.rejects = [
        {"record_id": r, "kind": "box", "action": "dropped", "reason": r} for r in reasons
    ]
    result, page = report(copy.write(tmp_path / "set"))
    assert result["bytes"] < 150_000
    assert "And 1,975 more reasons" in page.text


def test_the_page_never_goes_into_a_dataset(primprep, built, tmp_path, monkeypatch):
    for out in (built / "vqa/report.html", built / "tvg/train/new/report.html"):
        assert "lies inside" in primprep("report", built / "vqa", "--out", out, status=1).err
    assert "ends in .html" in primprep("report", built / "vqa", "--out", "a.txt", status=1).err
    monkeypatch.chdir(built / "vqa")
    assert "lies inside" in primprep("report", ".", status=1).err
    assert not list(built.rglob("*.html"))


def test_the_scale_darkens_all_the_way_and_text_stays_legible():
    def luminance(colour):
        channels = np.array([int(part, 16) for part in re.findall(r"\w\w", colour)]) / 255
        return ((channels + 0.055) / 1.055) ** 2.4 @ [0.2126, 0.7152, 0.0722]

    for scale in (effect_colour, effect_tint):
        assert (np.diff([luminance(scale(e)) for e in np.linspace(0, 1, 11)]) < 0).all()
    assert (luminance(effect_tint(1)) + 0.05) / (luminance("#1b2330") + 0.05) > 7

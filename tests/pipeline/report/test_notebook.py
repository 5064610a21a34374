"""What a notebook shows of built datasets. tests/schemas/test_display.py has the rest."""

import numpy as np
import pytest

from pipeline.audit.planting import TASKS
from pipeline.report.pages import SHOWN, Page, picture, with_markup
from primprep.report.pictures import SourcePictures
from primschema import Dataset
from primschema.display.pictures import Pictures


def shapes(page):
    """The words and the boxes or clips, without the ids that differ between pages."""
    words = [e.attributes for e in page.elements if e.has("word") and "title" in e.attributes]
    places = [(e.attributes.get("class"), e.attributes.get("x")) for e in page.all("rect")]
    return words, places


@pytest.mark.parametrize("task", TASKS)
def test_an_item_is_drawn_as_in_the_report(primprep, built, tmp_path, task):
    source = built / "world"
    item = primprep("inspect", built / task, "--json")["examples"][0]
    primprep("report", built / task, "--source", source, "--examples", 1, "--out", "page.html")
    examples = (tmp_path / "page.html").read_text("utf-8").partition('id="audit"')[0]
    view = Dataset(built / task).show(item["shard"].split("/")[0], item["item_id"], source=source)
    page = Page(view._repr_html_())
    assert view.item == item
    assert all(shapes(page)) and shapes(page) == shapes(Page(examples))
    assert len(page.all("image") + page.all("img")) == (8 if task == "tvg" else 1)


def test_both_decoders_show_the_same_frames(built):
    item = Dataset(built / "tvg").item("train", 0)
    found = Pictures.below(built / "world", "video")
    ours, builds = found.thumbnails(item), SourcePictures(found.files, "video").thumbnails(item)
    assert len(set(builds)) > 1
    for one, other in zip(ours, builds, strict=True):
        assert np.abs(np.asarray(picture(one), float) - np.asarray(picture(other))).mean() < 0.5


@pytest.mark.parametrize("task", ["vqa", "tvg"])
def test_an_item_without_visual_effects_is_drawn_without_masks(built, task):
    page = Page(Dataset(built / task).show("val")._repr_html_())
    assert "no visual effects" in page.text
    assert page.all("span", "tinted") and page.all("rect", "clip" if task == "tvg" else "plain")
    assert not [element for element in page.elements if element.has("masked")]


@pytest.mark.parametrize("task", TASKS)
def test_a_users_text_stays_text(built, tmp_path, task):
    dataset = Dataset(with_markup(built / task).write(tmp_path / "set"))
    for shown in (dataset, dataset.show()):
        page = Page(shown._repr_html_())
        assert SHOWN[:30] in page.text
        assert not [element for element in page.all("b") if "id" in element.attributes]
        assert not {"\x1b", "\u202e"} & set(page.text + repr(shown))

"""What the audit, `inspect`, the report and a notebook say of a dataset's layers."""

import json
import shutil
import sys
from pathlib import Path

import numpy as np
import pytest

from pipeline.report.pages import MARKUP, SHOWN, Page, picture
from primschema import Dataset, PrimError


@pytest.fixture
def world(built, tmp_path):
    return shutil.copytree(built / "world", tmp_path / "world")


@pytest.fixture
def with_images(primprep, built, world, scheduler, tmp_path):
    """Copy a dataset to `set`, add its pictures, and delete the source."""

    def run(name, *flags):
        out = shutil.copytree(built / name, tmp_path / "set")
        primprep("add", "images", out, "--source", world, "--scheduler", scheduler, *flags)
        shutil.rmtree(world)
        return Dataset(out)

    return run


def first_file(built, world, split):
    return next(world.rglob(Dataset(built / "bare").media(split)["file"][0].as_py()))


def pictures(html):
    page = Page(html)
    urls = [each.attributes["href"] for each in page.all("image")]
    urls += [each.attributes["src"] for each in page.all("img")]
    return [np.asarray(picture(url), float) for url in urls]


def edit_layer(dataset, **fields):
    file = Path(dataset.path("manifest.json"))
    manifest = json.loads(file.read_text())
    manifest["layers"]["images"] |= fields
    file.write_text(json.dumps(manifest))
    return Dataset(dataset.root)


@pytest.mark.parametrize("name", ["bare", "vqa"])
def test_an_item_is_shown_with_its_own_image_and_no_source(with_images, built, name):
    dataset = with_images(name)
    for split, which in (("train", 0), ("train", -1), ("val", 0)):
        [stored] = pictures(dataset.show(split, which)._repr_html_())
        [original] = pictures(dataset.show(split, which, source=built / "world")._repr_html_())
        assert np.array_equal(stored, original)


def test_a_video_is_shown_by_its_stored_frames_without_pyav(with_images, built, monkeypatch):
    dataset = with_images("tvg")
    monkeypatch.setitem(sys.modules, "av", None)
    shown = pictures(dataset.show()._repr_html_())
    frames = dataset.layer("images").read("train", dataset.item("train", 0))["frames"]
    assert len(frames) == 12
    for thumbnail, clip in zip(shown, [0, 2, 3, 5, 6, 8, 9, 11], strict=True):
        errors = [np.abs(thumbnail - np.asarray(frame)).mean() for frame in frames]
        assert errors[clip] == pytest.approx(min(errors), abs=0.05)
    with pytest.raises(PrimError, match="pip install av"):
        dataset.show(source=built / "world")


@pytest.mark.parametrize("name", ["bare", "tvg"])
def test_the_report_and_the_audit_need_no_source(primprep, with_images, name):
    with_images(name, "--image-size", 48)
    report = primprep("report", "set", "--json")
    assert report["pictured"] == report["examples"] > 0
    checks = primprep("audit", "set", "--json")["checks"]
    assert checks["layers"]["status"] == checks["twins"]["status"] == "pass"
    figures = checks["twins"]["figures"]
    assert figures["stored_pictures_compared"] == figures["media"]


def test_stored_pictures_show_a_duplicate(primprep, with_images, built, world):
    shutil.copy(first_file(built, world, "train"), first_file(built, world, "test"))
    dataset = with_images("bare", "--image-size", 48)
    original, copy = (dataset.media(split)["media_id"][0] for split in ("train", "test"))
    check = primprep("audit", "set", "--json")["checks"]["twins"]
    assert check["examples"] == [f"test {copy} has the stored pictures of train {original}"]


def test_every_view_says_what_a_layer_is_and_lacks(primprep, with_images, built, world, tmp_path):
    first_file(built, world, "train").unlink()
    dataset = with_images("bare", "--image-size", 48, "--skip-missing")
    [warning] = dataset.manifest.layers["images"].warnings
    primprep("report", "set", "--out", "page.html")
    views = [Page((tmp_path / "page.html").read_text("utf-8")).text]
    views += [Page(dataset._repr_html_()).text, primprep("inspect", "set").out]
    for text in views:
        assert "images, shrunk to 48 px" in text and "the source's files" in text
        assert warning in text

    inspected = primprep("inspect", "set", "--json")
    layer, checks = inspected["layers"]["images"], inspected["audit"]["checks"]
    assert layer["missing"] == 1
    assert layer["bytes"] == sum(f.stat().st_size for f in tmp_path.glob("set/layers/*/*/*"))
    media_id = dataset.item("train", 0)["media_id"]
    assert checks["layers"]["status"] == "warn"
    assert f"images lacks train {media_id}: it was not found" in checks["layers"]["examples"]
    assert checks["twins"]["status"] == "unchecked"
    assert "No usable file" in dataset.show("train", 0)._repr_html_()


def test_a_damaged_layer_is_not_shown(with_images, tmp_path, capsys):
    dataset = with_images("bare")
    (tmp_path / "set/layers/images/train/shard-00000.tar").write_bytes(b"cut")
    assert not pictures(dataset.show()._repr_html_())
    assert "cut short" in capsys.readouterr().err


def test_a_layer_of_another_dataset_fails_and_is_not_shown(primprep, with_images):
    dataset = edit_layer(with_images("bare"), shards_digest="another")
    assert primprep("audit", "set", "--json", status=1)["checks"]["layers"]["status"] == "fail"
    assert not pictures(dataset.show()._repr_html_())


def test_a_layers_model_and_text_are_reported_as_text(primprep, with_images, tmp_path):
    model = {"name": MARKUP, "weights_sha256": "", "caveats": ["It was trained on COCO."]}
    dataset = edit_layer(with_images("bare"), models={"regions": model}, warnings=[MARKUP])
    check = primprep("audit", "set", "--json")["checks"]["models"]
    assert check["examples"] == [f"the layer images ({MARKUP}): It was trained on COCO."]
    primprep("report", "set", "--out", "page.html")
    for page in map(Page, [dataset._repr_html_(), (tmp_path / "page.html").read_text("utf-8")]):
        assert SHOWN in page.text
        assert not [element for element in page.all("b") if "id" in element.attributes]


def test_what_an_imported_layers_model_has_seen_is_unknown(primprep, built, scheduler):
    out = shutil.copytree(built / "bare", "set")
    dataset = Dataset(out)
    ids = [id_ for split in dataset.splits for id_ in dataset.media(split)["media_id"].to_pylist()]
    np.savez("clip.npz", **{id_: np.ones((1, 4)) for id_ in ids})
    primprep("add", "features", out, "--features", "clip.npz", "--scheduler", scheduler)
    inspected = primprep("inspect", out, "--json")
    assert inspected["layers"]["clip"]["made_by"] == "an import"
    assert inspected["layers"]["clip"]["holds"] == "features of width 4, with rows of their own"
    assert inspected["audit"]["checks"]["models"]["status"] == "unchecked"

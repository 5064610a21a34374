"""A dataset's sizes and repr, and what a notebook shows of it."""

import pickle
import re
import subprocess
import sys

import numpy as np
import pyarrow as pa
import pytest
from PIL import ExifTags, Image

from primschema import Dataset, DatasetError, PrimError, TaskFormat
from primschema.writer import Sample
from schemas.small_datasets import write

# No other test may register this name, since the format is to be inferred from the columns.
CENSUS = TaskFormat(
    "census", "Census", [pa.field(name, pa.int32()) for name in ("count", "width", "height")]
)


def scene(media_id, count):
    item = {"item_id": f"item-{media_id}", "media_id": media_id, "text": "How many <cats>?"}
    item |= {"count": count, "width": 40, "height": 20}
    return Sample(media_id, [item], np.float32([[2, 4, 12, 9]]), np.ones((1, 3), np.float16))


@pytest.fixture
def dataset(tmp_path):
    train = [scene("a", 1), scene("b", 2), scene("c", 3)]
    return Dataset(write(tmp_path / "set", CENSUS, train=train, val=[], test=[scene("d", 4)]))


def test_splits_sizes_and_repr(dataset):
    assert dataset.splits == ["train", "val", "test"]
    assert dataset.sizes == {"train": 3, "val": 0, "test": 1}
    assert repr(dataset) == (
        f"<Dataset 't' (census) at {dataset.root}: 4 items (train 3, val 0, test 1), "
        "features of width 3>"
    )
    text = " ".join(
        re.sub(r"<style>.*</style>|<.*?>", " ", dataset._repr_html_(), flags=re.S).split()
    )
    assert "train 3 3 val 0 0 test 1 1" in text and "count int32" in text


def test_an_item_is_found_by_position_or_id(dataset):
    rows = dataset.items("train").to_pylist()
    assert [dataset.item("train", which) for which in (0, "item-b", -1)] == rows
    assert dataset.item("train", np.int64(1)) == rows[1]
    for split, which in [("train", 3), ("train", -4), ("train", "item-d"), ("val", 0)]:
        with pytest.raises(DatasetError, match="has no item"):
            dataset.item(split, which)


def test_without_a_source_the_boxes_are_drawn_on_a_blank(dataset):
    view = dataset.show("train", 1)
    html = view._repr_html_()
    assert 'class="frame"' in html and 'x="2.0" y="4.0" width="10.0" height="5.0"' in html
    assert "holds no pixels" in html and "source=" in html
    assert "How many &lt;cats&gt;?" in html
    assert repr(view).startswith("<Item of 'b' in train: 'How many <cats>?' count: 2;")


def test_a_source_is_a_folder_or_a_file(dataset, tmp_path, capsys):
    Image.new("RGB", (40, 20)).save(tmp_path / "a.png")
    Image.new("RGB", (30, 20)).save(tmp_path / "b.png")
    exif = Image.Exif()
    exif[ExifTags.Base.Orientation] = 6
    Image.new("RGB", (20, 40)).save(tmp_path / "c.jpg", exif=exif)
    (tmp_path / "d.jpg").write_text("not an image")

    def is_pictured(split, which, source):
        return "data:image/jpeg" in dataset.show(split, which, source=source)._repr_html_()

    assert [is_pictured("train", n, tmp_path) for n in range(3)] == [True, False, True]
    assert not is_pictured("test", 0, tmp_path)
    warnings = capsys.readouterr().err
    assert "it is 30x20, and the dataset's is 40x20" in warnings and "d.jpg" in warnings
    assert is_pictured("train", 1, str(tmp_path / "a.png"))
    assert pickle.loads(pickle.dumps(dataset)).sizes == dataset.sizes
    with pytest.raises(PrimError, match="is not a folder"):
        dataset.show(source=tmp_path / "absent")


def test_outputs_leave_the_rest_of_a_notebook_alone(dataset):
    first, second = (dataset.show()._repr_html_() for _ in range(2))
    ids = [set(re.findall(r' id="(.*?)"', html)) for html in (first, second)]
    assert ids[0] and not ids[0] & ids[1]
    for html in (first, dataset._repr_html_()):
        (css,) = re.findall(r"<style>(.*?)</style>", re.sub(r"(?s)/\*.*?\*/", "", html), re.S)
        without_nested_rules = re.sub(r"&[^{}]*\{[^{}]*\}", "", css)
        assert re.fullmatch(r"\s*\.primschema \{[^{}]*\}\s*", without_nested_rules)


def test_showing_loads_neither_primprep_nor_torch(dataset, tmp_path):
    Image.new("RGB", (40, 20)).save(tmp_path / "a.png")
    program = (
        "import sys, primschema\n"
        "dataset = primschema.Dataset(sys.argv[1])\n"
        "dataset._repr_html_(), dataset.show(source=sys.argv[2])._repr_html_()\n"
        "assert not {'primprep', 'torch'} & sys.modules.keys()"
    )
    subprocess.run([sys.executable, "-c", program, dataset.root, tmp_path], check=True)

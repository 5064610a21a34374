import gzip
import json

import pytest

from corpora import pack, write_coco
from primprep.engine.ledger import Ledger
from primprep.sources import read_corpus
from primprep.sources.corpus import ReadOptions, Text
from primprep.sources.files import unpacking
from primschema import PrimError

IMAGES = {
    10: ("train", ["A red bus.", " A cat\nsits "], [[8, 4, 10, 20], [1, 2, 3, 4]]),
    9: ("val", ["A dog runs."], []),
}


@pytest.fixture
def coco(tmp_path):
    return write_coco(tmp_path / "my coco", IMAGES)


def edit(path, change):
    document = json.loads(path.read_text())
    change(document)
    path.write_text(json.dumps(document))


def test_captions_are_unchanged_and_boxes_become_corners_in_order(coco):
    corpus = read_corpus(coco, Ledger())
    val, train = corpus.media
    assert (val.id, val.split, train.id, train.size) == ("9", "val", "10", (64, 48))
    assert train.texts == [Text("1000", "A red bus."), Text("1001", " A cat\nsits ")]
    assert [box.corners for box in train.boxes] == [(8, 4, 18, 24), (1, 2, 4, 6)]
    assert (train.folder / train.file).is_file()
    assert corpus.roles == {"train": "train", "val": "test"}


def gzip_all(coco):
    for path in list(coco.glob("annotations/*.json")):
        path.with_suffix(".json.gz").write_bytes(gzip.compress(path.read_bytes()))
        path.unlink()


def zip_all(coco):
    pack(coco / "annotations_trainval2014.zip", coco, coco.glob("annotations/*.json"))


def as_utf16(coco):
    for path in coco.glob("annotations/*.json"):
        path.write_text(path.read_text(), encoding="utf-16")


def reorder_with_string_ids(coco):
    def change(document):
        rows = reversed(document["annotations"])
        document["annotations"] = [row | {"image_id": str(row["image_id"])} for row in rows]

    edit(coco / "annotations/captions_train2014.json", change)


@pytest.mark.parametrize("rewrite", [gzip_all, zip_all, as_utf16, reorder_with_string_ids])
def test_other_forms_read_the_same(coco, rewrite):
    expected = read_corpus(coco, Ledger())
    rewrite(coco)
    assert read_corpus(coco, Ledger()) == expected


def test_2014_is_preferred_and_2017_can_be_chosen(tmp_path):
    write_coco(tmp_path, IMAGES, 2017)
    assert read_corpus(tmp_path, Ledger()).name == "coco2017"
    write_coco(tmp_path, IMAGES, 2014)
    assert read_corpus(tmp_path, Ledger()).name == "coco2014"
    assert read_corpus(tmp_path, Ledger(), ReadOptions(year=2017)).name == "coco2017"


def test_bad_records_are_dropped_and_recorded(coco):
    def spoil(document):
        document["images"].append({"id": 10, "file_name": "also-in-train.jpg"})
        texts = {1: " ", 2: None, 3: "x" * 5001, 4: "\ud800", 900: "A second 900."}
        document["annotations"] += [
            {"id": i, "image_id": 9, "caption": t} for i, t in texts.items()
        ]
        document["annotations"].append({"id": 5, "image_id": 10, "caption": "A val caption."})

    edit(coco / "annotations/captions_val2014.json", spoil)
    edit(coco / "annotations/instances_train2014.json", lambda d: d["annotations"][0]["bbox"].pop())
    ledger = Ledger()
    media = read_corpus(coco, ledger).media
    assert [(len(image.texts), len(image.boxes)) for image in media] == [(1, 0), (2, 1)]
    dropped = ["10", "10/1000", "10/5", "9/1", "9/2", "9/3", "9/4", "9/900"]
    assert ledger.rejects()["record_id"].to_pylist() == dropped
    assert ledger.close({"media": 2, "text": 3, "box": 1})["text"].read == 9


def test_features_are_never_built_without_the_boxes(coco):
    (coco / "annotations/instances_val2014.json").unlink()
    assert len(read_corpus(coco, Ledger()).media) == 2
    with pytest.raises(PrimError, match=r"instances_val2014.*regions='none'"):
        read_corpus(coco, Ledger(), ReadOptions(boxes="required"))


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("captions_val2014.json", b'{"images": [', "not valid JSON"),
        ("captions_val2014.json", b"[]", "not a JSON object"),
        ("captions_val2014.json", b'{"images": 1}', '"images" must list objects'),
        ("captions_val2014.json", b'{\n"caf\xe9": 1}', "line 2: not valid UTF-8"),
        # The bytes are the test's name, which must not depend on when a process collects it.
        ("captions_val2014.json.gz", gzip.compress(b"{}" * 99, mtime=0)[:-9], "damaged"),
        ("annotations_trainval2014.zip", b"<html>", "damaged"),
    ],
)
def test_a_broken_file_is_named(coco, name, content, message):
    (coco / "annotations/captions_val2014.json").unlink()
    (coco / "annotations" / name).write_bytes(content)
    with pytest.raises(PrimError, match=f"{name}.*{message}"):
        read_corpus(coco, Ledger())


def test_an_archive_cannot_unpack_without_limit(coco, monkeypatch):
    zip_all(coco)
    monkeypatch.setattr(unpacking, "MAX_FILE_BYTES", 100)
    with pytest.raises(PrimError, match="over 100 bytes"):
        read_corpus(coco, Ledger())


def test_an_unknown_layout_lists_the_known_ones(tmp_path):
    with pytest.raises(PrimError, match=r"(?s)COCO.*Flickr30k.*JSON Lines"):
        read_corpus(tmp_path, Ledger())


def test_real_captions_are_all_read(shared):
    ledger = Ledger()
    read_corpus(shared / "data/coco-mini", ledger)
    assert ledger.close({"media": 538, "text": 2690, "box": 4903})["text"].dropped == 0

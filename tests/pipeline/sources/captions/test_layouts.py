"""The layouts that other tools write, and ids or files that clash."""

import io
import json
import tarfile

import pytest
from PIL import Image

from primprep import api
from primprep.engine.ledger import Ledger
from primprep.sources import read_corpus
from primprep.sources.corpus import ReadOptions
from primprep.sources.files.media import (
    CAPTIONED_IMAGES,
    digest_files,
    locate,
    warn_of_outside_files,
)
from primschema import PrimError


def read(source, **options):
    """Each image's split, file and captions, and the reasons for what was dropped."""
    ledger = Ledger()
    media = read_corpus(source, ledger, ReadOptions(**options)).media
    texts, boxes = sum(len(m.texts) for m in media), sum(len(m.boxes) for m in media)
    ledger.close({"media": len(media), "text": texts, "box": boxes})
    ledger.enforce_budget(0)
    found = {m.id: (m.split, m.file, *sorted(text.text for text in m.texts)) for m in media}
    return found, {row["record_id"]: row["reason"] for row in ledger.rejects().to_pylist()}


def karpathy(name, split, **more):
    sentences = [{"raw": f"A {name}.", "tokens": ["a", name], "sentid": 4}]
    return {"filename": f"{name}.jpg", "split": split, "imgid": 0, "sentences": sentences, **more}


def test_karpathys_splits(tmp_path, write, capsys):
    coco = [karpathy("ox", "restval", cocoid=9, filepath="val2014")]
    flickr = [karpathy("yak", "test")]
    files = {"dataset_coco.json": {"images": coco}, "dataset_flickr8k.json": {"images": flickr}}
    with pytest.raises(PrimError, match="separate corpora"):
        read(write(tmp_path, files))
    assert read(tmp_path / "dataset_coco.json")[0] == {"9": ("train", "val2014/ox.jpg", "A ox.")}
    assert read(tmp_path / "dataset_flickr8k.json")[0] == {"yak": ("test", "yak.jpg", "A yak.")}
    assert not capsys.readouterr().err


def test_blips_lists_with_their_ground_truth(tmp_path, write, capsys):
    files = {
        "k_train.json": [{"image": "a.jpg", "caption": c, "image_id": "k_1"} for c in "AB"],
        "k_test.json": [{"image": "b.jpg", "caption": ["C", "D"]}],
        "k_test_gt.json": {"images": [{"id": 2}], "annotations": [{"image_id": 2, "caption": "C"}]},
    }
    found, _ = read(write(tmp_path, files))
    assert found == {"k_1": ("train", "a.jpg", "A", "B"), "b.jpg": ("test", "b.jpg", "C", "D")}
    assert "k_test_gt.json is not read" in capsys.readouterr().err


@pytest.mark.parametrize(
    ("name", "content"),
    [
        (
            "x.token",
            '1.jpg#0\t" Go " , 2 signs\r\n\r\n1.jpg#1 4 cats | dogs\n2.jpg#0\tC\n3.jpg#0\tD',
        ),
        (
            "results.csv",
            'image_name| comment_number| comment\n1.jpg| 0| " Go " , 2 signs\n'
            "1.jpg| 1   4 cats | dogs\n2.jpg| 0| C\n3.jpg| 0| D\n",
        ),
        (
            "results.csv",
            'image_name;comment_number;comment\n1.jpg;0;""" Go "" , 2 signs"\n'
            "1.jpg;1;4 cats | dogs\n2.jpg;0;C\n3.jpg;0;D\n",
        ),
    ],
)
def test_flickrs_own_captions(tmp_path, write, name, content):
    first = ("train", "1.jpg", '" Go " , 2 signs', "4 cats | dogs")
    found, _ = read(write(tmp_path, {name: content}))
    assert (found["1"], len(found)) == (first, 3)
    lists = {"Flickr_8k.trainImages.txt": "1.jpg\n", "Flickr_8k.testImages.txt": "2.jpg\n5.jpg"}
    found, rejects = read(write(tmp_path, lists))
    assert (found, list(rejects)) == ({"1": first, "2": ("test", "2.jpg", "C")}, ["5"])


@pytest.mark.parametrize(
    "files",
    [
        {
            "train/metadata.csv": "file_name,text\n1.jpg,A",
            "test/metadata.jsonl": {"file_name": "1.jpg", "text": "B"},
        },
        {"metadata.csv": "file_name,text\ntrain/1.jpg,A\ntest/1.jpg,B"},
    ],
)
def test_a_hugging_face_image_folder(tmp_path, write, files):
    found, _ = read(write(tmp_path, files))
    assert sorted(found.values()) == [("test", "test/1.jpg", "B"), ("train", "train/1.jpg", "A")]


def test_the_caption_wins_over_other_text_unless_that_is_named(tmp_path, write, capsys):
    write(tmp_path, {"a.csv": "image,text,caption\n1.jpg,SALE,A shop"})
    assert read(tmp_path)[0]["1.jpg"][2] == "A shop"
    assert "'text' is not read" in capsys.readouterr().err
    assert read(tmp_path, columns=["caption=text"])[0]["1.jpg"][2] == "SALE"


def test_ids_that_number_the_captions(tmp_path, write):
    write(tmp_path, {"a.csv": "id,image,caption\n1,a.jpg,A\n2,a.jpg,B"})
    assert "--columns text_id=id" in read(tmp_path)[1]["a.csv line 3"]
    assert read(tmp_path, columns=["text_id=id"]) == ({"a.jpg": ("train", "a.jpg", "A", "B")}, {})


@pytest.mark.parametrize("key", ["id", "text_id", "image"])
def test_a_huge_id_is_dropped_and_not_stored(tmp_path, write, key):
    rows = [
        {"image": "a.jpg", "caption": "A"},
        {"image": "b.jpg", "caption": "B", key: "x" * 99_999},
    ]
    columns = ["text_id=text_id"] if key == "text_id" else []
    found, rejects = read(write(tmp_path, {"a.json": rows}), columns=columns)
    assert "99,999 characters, over the limit of 1,000" in str(rejects)
    assert len(str((found, rejects))) < 3_000


def coco(**splits):
    """Each split lists an id and a file. Its caption is the file's name."""
    return {
        f"captions_{split}2017.json": {
            "images": [{"id": id_, "file_name": file} for id_, file in images],
            "annotations": [
                {"id": n, "image_id": id_, "caption": file} for n, (id_, file) in enumerate(images)
            ],
        }
        for split, images in splits.items()
    }


def test_coco_ids_that_restart_keep_their_own_captions_and_boxes(tmp_path, write):
    box = {"id": 1, "image_id": 0, "bbox": [1, 1, 2, 2]}
    files = coco(train=[(0, "a.jpg"), (1, "b.jpg")], val=[(1, "d.jpg"), (0, "c.jpg")])
    write(tmp_path, files | {"instances_val2017.json": {"images": [], "annotations": [box]}})
    found, rejects = read(tmp_path)
    assert (len(found), found["val2017/0"], rejects) == (4, ("val", "c.jpg", "c.jpg"), {})
    assert [m.id for m in read_corpus(tmp_path, Ledger()).media if m.boxes] == ["val2017/0"]


def test_two_pictures_under_one_coco_id_are_both_dropped(tmp_path, write):
    images = [(1, "a.jpg"), (2, "b.jpg"), ("2", "c.jpg"), (1, "./a.jpg")]
    found, rejects = read(write(tmp_path, coco(train=images)))
    assert list(found) == ["1"]
    assert "several files" in rejects["2"]
    assert rejects["2/1"] == rejects["2/2"] == "its image was dropped"


def test_one_file_has_one_coco_id_unless_each_split_has_its_folder(tmp_path, write):
    write(tmp_path, coco(train=[(1, "a.jpg")], val=[(2, "x/../a.jpg"), (3, "b.jpg")]))
    found, rejects = read(tmp_path)
    assert (list(found), "has the id 1" in rejects["2"]) == (["1", "3"], True)
    write(tmp_path, {"train2017/a.jpg": "", "val2017/a.jpg": ""})
    assert list(read(tmp_path)[0]) == ["1", "2", "3"]


def test_an_audit_finds_one_file_in_train_and_test(tmp_path, write, monkeypatch, scheduler):
    train = [(n, f"a red car {n}.jpg") for n in range(9)]
    files = coco(train=train, val=[(n + 10, file) for n, file in train[:3]])
    source = write(tmp_path / "coco", files | {file: file for _, file in train})
    with monkeypatch.context() as earlier_release:
        earlier_release.setattr("primprep.sources.collector.Collector.claim_file", lambda *_: None)
        api.build_compositions(
            "custom", source=source, regions="none", out=tmp_path / "set", scheduler=scheduler
        )
    assert (
        api.audit_dataset(tmp_path / "set").verdict == "Passed, but with duplicates across splits"
    )
    (finding,) = api.audit_dataset(tmp_path / "set", source=source).with_status("fail")
    assert "is the same file as train" in finding.examples[0]


def jpeg(shade):
    Image.new("RGB", (8, 6), (shade, 0, 0)).save(file := io.BytesIO(), "JPEG")
    return file.getvalue()


def write_tar(path, files):
    path.parent.mkdir(parents=True, exist_ok=True)
    with tarfile.open(path, "w") as tar:
        for name, data in files.items():
            (member := tarfile.TarInfo(name)).size = len(data)
            tar.addfile(member, io.BytesIO(data))


def test_img2datasets_tars_are_read_in_place(tmp_path, capsys):
    meta = json.dumps({"caption": "A van", "url": "u", "key": "1"}).encode()
    train = {
        "0.jpg": jpeg(0),
        "0.txt": b"A bus\n",
        "1.jpg": jpeg(99),
        "1.json": meta,
        "2.txt": b"A",
    }
    write_tar(tmp_path / "train/00000.tar", train)
    write_tar(tmp_path / "test/00000.tar", {"0.jpg": jpeg(200), "0.txt": b"A cab"})
    found, rejects = read(tmp_path)
    assert found == {
        "train/0": ("train", "train/00000.tar/0.jpg", "A bus"),
        "train/1": ("train", "train/00000.tar/1.jpg", "A van"),
        "test/0": ("test", "test/00000.tar/0.jpg", "A cab"),
    }
    assert rejects == {"train/00000.tar sample 2": "it has 0 images, and not one"}
    assert not capsys.readouterr().err
    present = locate(read_corpus(tmp_path, Ledger()).media, CAPTIONED_IMAGES, Ledger(), False)
    files = digest_files([path for _, path in present])
    assert [file.read() for file in files] == [jpeg(200), jpeg(0), jpeg(99)]


@pytest.mark.parametrize("length", [2560, 2600, 3100])
def test_a_cut_tar_is_refused_wherever_it_ends(tmp_path, length):
    write_tar(
        tar := tmp_path / "00000.tar", {"0.jpg": b"x" * 600, "0.txt": b"A", "1.jpg": b"y" * 99}
    )
    tar.write_bytes(tar.read_bytes()[:length])
    with pytest.raises(PrimError, match=r"00000\.tar is cut short"):
        read(tmp_path)


def test_the_remedy_for_absolute_paths_works_through_a_link(tmp_path, write, capsys):
    home = tmp_path / "home"
    home.symlink_to(write(tmp_path / "disk", {"a/1.jpg": "", "b/2.jpg": ""}))
    rows = f"filepath\tcaption\n{home}/a/1.jpg\tA\n{home}/b/2.jpg\tB"
    source = write(tmp_path / "source", {"mine.tsv": rows})
    warn_of_outside_files(read_corpus(source, Ledger()).media, "images")
    assert f"give `images='{home}'`" in capsys.readouterr().err
    media = read_corpus(source, Ledger(), ReadOptions(images=home.resolve())).media
    warn_of_outside_files(media, "images")
    assert not capsys.readouterr().err
    assert len(locate(media, CAPTIONED_IMAGES, Ledger(), False)) == 2


def test_coco_ids_that_restart_from_another_number(tmp_path, write):
    def split(name, ids):
        images = [{"id": id_, "file_name": f"{name}{id_}.jpg"} for id_ in ids]
        return {f"captions_{name}2017.json": {"images": images, "annotations": []}}

    found, rejects = read(write(tmp_path, split("train", [1, 2, 3, 4]) | split("val", [0, 1, 2])))
    assert (len(found), found["val2017/1"], rejects) == (7, ("val", "val1.jpg"), {})


def test_keys_left_over_from_karpathys_files_change_no_id_or_file(tmp_path, write):
    row = {"image": "a.jpg", "caption": "A", "cocoid": 9, "filepath": "val2014", "filename": "b"}
    found, _ = read(write(tmp_path, {"mine.jsonl": row, "a.jpg": "pixels"}))
    assert found == {"a.jpg": ("train", "a.jpg", "A")}


def test_ids_that_a_table_took_for_numbers(tmp_path, write):
    table = "image_id,caption\n7,A\n7.0,B\n1.23457E+11,C\n"
    found, rejects = read(write(tmp_path, {"mine.csv": table}))
    assert found == {"7": ("train", None, "A", "B")}
    assert "a spreadsheet has rounded its id" in rejects["mine.csv line 4"]

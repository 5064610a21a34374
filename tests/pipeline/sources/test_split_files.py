import json

import pytest

from primprep.engine.ledger import Ledger
from primprep.sources import read_corpus
from primprep.sources.files.split_names import name_splits
from primschema import PrimError


@pytest.mark.parametrize(
    ("stems", "splits"),
    [
        ("train val test", "train val test"),
        ("a_train a_test_seen a_test_unseen", "train test_seen test_unseen"),
        ("train coco-test flickr-test", "train test_coco test_flickr"),
        ("x_train x_test x_test_hard", "train test test_hard"),
        ("hl_train_release hl_val_release", "train val"),
        ("train_a train_b test-00000-of-00002 test-00001-of-00002", "train train test test"),
        ("train val_1 val_2", "train val_1 val_2"),
        ("cg_train cg_novel_word test_trivial closure", "train novel_word test_trivial closure"),
        ("train notes trainval", "train None None"),
        ("my_test", "None"),
    ],
)
def test_the_splits_of_file_names(stems, splits):
    assert list(map(str, name_splits(stems.split()))) == splits.split()


def captions(*ids):
    return "".join(json.dumps({"image": f"{id_}.jpg", "caption": "A bus."}) + "\n" for id_ in ids)


def splits_of(folder):
    return {media.id: media.split for media in read_corpus(folder, Ledger()).media}


def test_a_folder_may_mix_formats(tmp_path, write):
    files = {"train.jl": captions(1), "Dev.csv": "image;text\n2.jpg;A", "test.json": captions(3, 4)}
    assert list(splits_of(write(tmp_path, files)).values()) == ["train", "val", "test", "test"]


@pytest.mark.parametrize(
    ("name", "content", "reason"),
    [
        ("stats.json", {"images": 3}, "no column titled"),
        ("train_sizes.csv", "image,bytes\n1.jpg,9", "no column titled"),
        ("train.csv", "image,caption\n9.jpg,A", "train.jsonl has the same name"),
        ("test.xlsx", "", "not CSV, JSON or Parquet"),
    ],
)
def test_a_file_that_is_not_read_is_named(tmp_path, write, capsys, name, content, reason):
    write(tmp_path, {"train.jsonl": captions(1), name: content, "README.txt": "Mine."})
    assert splits_of(tmp_path) == {"1.jpg": "train"}
    (warning,) = capsys.readouterr().err.splitlines()
    assert f"{name} is not read" in warning
    assert reason in warning


@pytest.mark.parametrize(
    ("files", "message"),
    [
        ({"test.csv": "photo,caption\n2.jpg,A"}, r"test\.csv has no column titled"),
        (
            {"a_test.json": captions(2), "b_test.json": captions(3)},
            "a_test.json, b_test.json would",
        ),
        ({"val_1.json": captions(2), "val_2.json": captions(3)}, "separate val splits"),
    ],
)
def test_a_split_is_neither_lost_nor_merged(tmp_path, write, files, message):
    with pytest.raises(PrimError, match=message):
        splits_of(write(tmp_path, {"train.jsonl": captions(1), **files}))


def test_test_files_with_a_prefix_stay_apart(tmp_path, write, read):
    names = ["yard_train", "yard_test_near", "yard_test_far"]
    write(tmp_path, {f"{name}.csv": f"vid,query,start,end\n{name},Runs.,1,2" for name in names})
    splits = {media.id: media.split for media in read(tmp_path, "tvg").corpus.media}
    assert splits == {name: name.removeprefix("yard_") for name in names}

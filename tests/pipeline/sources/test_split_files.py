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
        ("train.v2 test_far.v2 novel_word.v2", "train test_far novel_word"),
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
        ("train.csv", "image,caption\n9.jpg,A", "a copy of train.jsonl"),
        ("raw_train.json", captions(1), "a copy of train.jsonl"),
        ("test_results.json", {"loss": 1}, "no column titled"),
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
        (
            {"val/metadata.jsonl": captions(2)} | {"val_b/metadata.jsonl": captions(3)},
            "separate val splits",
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


@pytest.mark.parametrize(
    "name",
    ["test.xlsx", "test.csv.zip", "data/test.csv", "test/all.jsonl", "Mine.testImages.txt"],
)
def test_a_split_that_is_out_of_reach_is_named(tmp_path, write, capsys, name):
    write(tmp_path, {"train.jsonl": captions(1), name: "2.jpg"})
    assert splits_of(tmp_path) == {"1.jpg": "train"}
    assert f"are not read: {name}." in capsys.readouterr().err
    splits_of(write(tmp_path, {"test.jsonl": captions(2)}))
    assert not capsys.readouterr().err


def test_json_lines_are_not_read_together_with_what_they_were_made_from(tmp_path, write):
    write(tmp_path, {"all.jsonl": captions(1), "export.csv": "image,caption\n1.jpg,A bus."})
    (image,) = read_corpus(tmp_path, Ledger()).media
    assert len(image.texts) == 1


def test_every_image_folder_counts(tmp_path, write):
    write(tmp_path, {f"{name}2017/metadata.jsonl": captions(1) for name in ("train", "val")})
    assert splits_of(tmp_path) == {"val2017/1.jpg": "val", "train2017/1.jpg": "train"}
    with pytest.raises(PrimError, match=r'held/metadata.jsonl line 1 has no "split"'):
        splits_of(write(tmp_path, {"held/metadata.jsonl": captions(1)}))


def queries(**splits):
    return {
        f"{name}.csv": f"vid,query,start,end,split\n{name},Runs.,1,2,{split}"
        for name, split in splits.items()
    }


def test_test_files_stay_apart_although_their_rows_all_say_test(tmp_path, write, read, capsys):
    write(tmp_path, queries(train="train", test_near="test", test_far="test"))
    assert all(media.split == media.id for media in read(tmp_path, "tvg").corpus.media)
    assert not capsys.readouterr().err


@pytest.mark.parametrize(
    ("splits", "warning"),
    [
        ({"test": "train"}, 'test.csv is named for test, but its "split" column'),
        ({"all": "train"}, "all.csv is added to train.csv"),
    ],
)
def test_a_split_column_that_is_at_odds_with_the_files(
    tmp_path, write, read, capsys, splits, warning
):
    write(tmp_path, queries(train="train", **splits))
    assert {media.split for media in read(tmp_path, "tvg").corpus.media} == {"train"}
    assert warning in capsys.readouterr().err


@pytest.mark.parametrize(
    ("kind", "names", "content"),
    [
        (
            "captions",
            ["captions_train2017.json", "captions_test2017.json"],
            {"images": [], "annotations": []},
        ),
        ("tvg", ["charades_sta_train.txt", "charades_sta_val.txt"], "AB123 1 2##Runs."),
    ],
)
def test_a_split_that_a_layout_has_no_place_for_is_named(
    tmp_path, write, capsys, kind, names, content
):
    read_corpus(write(tmp_path, dict.fromkeys(names, content)), Ledger(), kind=kind)
    assert f"are not read: {names[1]}." in capsys.readouterr().err


def test_a_faulty_table_is_blamed_and_not_the_list_beside_it(tmp_path, write):
    with pytest.raises(PrimError, match=r"mine\.csv has no column titled caption"):
        splits_of(write(tmp_path, {"mine.csv": "image,words\n1.jpg,A", "test.txt": "1.jpg"}))

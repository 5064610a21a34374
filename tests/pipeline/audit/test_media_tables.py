"""What only the tables of media show: captions with no pair, and the digests of files."""

import pytest

from pipeline.audit.planting import Copy


@pytest.fixture
def copy(built):
    return Copy(built / "bare").with_media_tables(built / "bare")


def plant(copy, split, text):
    row = copy.media[split][-1]
    row["texts"].append({"text_id": "planted", "text": text})
    return row["media_id"]


def test_each_caption_is_counted_once(audit, copy):
    plant(copy, "train", "A dog.")
    captions = sum(len(row["texts"]) for split in ("train", "val") for row in copy.media[split])
    with_items = {(i["media_id"], i["text_id"]) for s in ("train", "val") for i in copy.items(s)}
    assert audit(copy)["heldout_captions"]["figures"]["of"] == captions > len(with_items)


@pytest.mark.parametrize("split", ["train", "val"])
def test_a_held_out_pair_is_found_in_a_caption_that_has_no_item(audit, copy, split):
    media_id = plant(copy, split, "Two little puppies.")
    assert audit(copy, fails=["heldout_captions"])["heldout_captions"]["examples"] == [
        f"small dog in {split} {media_id}/planted: Two little puppies."
    ]


def test_it_is_found_under_the_id_of_a_clean_item(audit, copy):
    item = copy.items("train")[0]
    copy.media["train"][0]["texts"] = [{"text_id": item["text_id"], "text": "A black cat."}]
    audit(copy, fails=["heldout_captions"])


def test_test_may_have_one(audit, copy):
    plant(copy, "test", "Two little puppies.")
    assert audit(copy)["heldout_captions"]["status"] == "pass"


def test_words_side_by_side_warn_there_too(audit, copy):
    plant(copy, "train", "People wait at red bus stops.")
    check = audit(copy)["heldout_adjacent"]
    assert (check["status"], check["figures"]) == ("warn", {"captions": 1})


def test_close_words_are_counted_and_fail_a_cautious_build(audit, copy):
    before = audit(copy)["heldout_close"]["figures"]["captions"]
    plant(copy, "val", "A bus, painted in red.")
    plant(copy, "test", "A bus, painted in red.")
    copy.manifest.settings["cautious"] = True
    check = audit(copy, fails=["heldout_close"])["heldout_close"]
    assert check["figures"]["captions"] == before + 1


def test_recorded_digests_show_a_duplicate(audit, copy):
    for row in (row for rows in copy.media.values() for row in rows):
        row["file_xxh3"] = f"of {row['media_id']}"
    original, twin = copy.media["train"][3], copy.media["test"][1]
    twin["file_xxh3"] = original["file_xxh3"]
    check = audit(copy)["twins"]
    assert check["examples"] == [
        f"test {twin['media_id']} has the files of train {original['media_id']}"
    ]
    assert check["figures"]["files_compared"] == check["figures"]["media"]

import json
from itertools import chain
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from primprep.engine.ledger import Ledger
from primprep.language.synonyms import load_synonyms
from primprep.sources.corpus import Media, Text
from primprep.splits.compositions import Caption, ParsedImage, count_heldout, split_images
from primprep.splits.holdout import FOLDS, NAMED, Holdout, choose_pairs
from primprep.splits.image_lists import read_image_lists
from primprep.splits.pair_lists import BarePair
from primprep.splits.validation_pairs import choose_validation_pairs, hold_out_for_validation
from primschema import PrimError

HOLDOUT = Holdout(NAMED["all"], load_synonyms(None))
OFFICIAL = {split: split for split in ("train", "val", "test")}
COCO = {"train": "train", "val": "test"}


def pair(phrase, kind="adjective", nominal=True):
    return BarePair(*phrase.split(), kind, nominal)


def image(media_id, split, *phrases, nominal=True):
    """An image with a caption for each phrase; an empty phrase gives a caption with no pair."""
    texts = [Text(str(number), phrase) for number, phrase in enumerate(phrases)]
    found = [[pair(phrase, nominal=nominal)] if phrase else [] for phrase in phrases]
    captions = [
        Caption(text, pairs if nominal else [], frozenset(chain(*map(HOLDOUT.match, pairs))))
        for text, pairs in zip(texts, found, strict=True)
    ]
    return ParsedImage(Media(str(media_id), split, Path(), None, None, texts), captions)


def split(images, roles, lists=None, seed=0, **options):
    ledger = Ledger()
    ledger.read("media", len(images))
    ledger.read("text", sum(len(image.captions) for image in images))
    splits = split_images(images, roles, HOLDOUT, lists, seed, ledger, **options)
    kept = [image for members in splits.images.values() for image in members]
    ledger.close({"media": len(kept), "text": sum(len(i.captions) for i in kept), "box": 0})
    ids = {name: {i.media.id for i in members} for name, members in splits.images.items()}
    return splits, ids


def test_synonyms_and_kinds_decide_what_is_held_out():
    assert HOLDOUT.match(pair("little puppy")) == ["small dog"]
    assert HOLDOUT.match(pair("fly bird", "verb")) == ["fly bird"]
    assert HOLDOUT.match(pair("fly bird", "adjective")) == []
    assert Holdout(FOLDS["1"], load_synonyms(None)).match(pair("small dog")) == []


def test_whole_images_go_and_test_items_are_marked():
    images = [
        image(1, "train", "old bus", "red car", ""),
        image(2, "train", "green tree", "little puppy"),
        image(3, "val", "old bus", "red bus"),
        image(4, "val", "old bus"),
        image(5, "test", "old bus", "red bus", "green tree"),
        image(6, "test", ""),
    ]
    splits, ids = split(images, OFFICIAL)
    assert ids == {"train": {"1"}, "val": {"4"}, "test": {"5"}}
    assert splits.novelty_counts("test") == {"seen": 1, "novel": 1, "unseen": 1}
    assert count_heldout(images, HOLDOUT)["red bus"] == {
        "test": [1, 1],
        "train": [0, 0],
        "val": [1, 1],
    }


def test_removed_images_can_go_to_the_test_with_all_their_captions():
    images = [
        image(1, "train", "old bus"),
        image(2, "train", "old bus", "little puppy"),
        image(3, "val", "red bus"),
    ]
    splits, ids = split(images, OFFICIAL, test_removed=True)
    assert ids == {"train": {"1"}, "val": set(), "test": {"2", "3"}}
    assert splits.novelty_counts("test") == {"seen": 1, "novel": 2, "unseen": 0}


def test_validation_pairs_leave_training_and_share_no_phrase_with_the_tests():
    # "big man" is common, but "tall boy" would count as both it and the test's "big child".
    phrases = [f"{a} {noun}" for a in ("tall", "old", "green") for noun in ("man", "car", "tree")]
    images = [image(n, "train", phrases[n % len(phrases)]) for n in range(90)]
    splits, _ = split(images, OFFICIAL)
    splits.holdout = Holdout(["big child", "green car"], HOLDOUT.synonyms)
    splits.images["train"] += [image(100 + n, "train", "big man") for n in range(3)]
    (chosen,) = choose_validation_pairs(splits)
    assert chosen not in ("big man", "green car")
    hold_out_for_validation(splits, [chosen])
    assert splits.novelty_counts("val") == {"seen": 0, "novel": 10, "unseen": 0}
    assert tuple(chosen.split()) not in splits.seen

    with pytest.raises(PrimError, match="No training pair"):
        choose_validation_pairs(split(images[:3], OFFICIAL)[0])


def test_a_mistagged_noun_still_removes_its_image():
    leaking = image(1, "train", "old bus")
    mistagged = image(1, "train", "red bus", nominal=False)
    leaking.captions.extend(mistagged.captions)
    leaking.media.texts.extend(mistagged.media.texts)
    assert split([leaking], OFFICIAL)[1]["train"] == set()


PHRASES = st.sampled_from(["", "red bus", "old bus", "large kitten", "red car", "green tree"])


@given(
    st.lists(st.tuples(st.sampled_from(["train", "val"]), st.lists(PHRASES, max_size=3))),
    st.sampled_from([COCO, {"train": "train", "val": "train"}]),
    st.integers(0, 3),
)
def test_nothing_leaks_and_order_does_not_matter(rows, roles, seed):
    images = [image(number, source, *phrases) for number, (source, phrases) in enumerate(rows)]
    splits, ids = split(images, roles, seed=seed)
    assert sum(map(len, ids.values())) == len(set().union(*ids.values()))
    assert not any(images[int(media_id)].heldout for media_id in ids["train"] | ids["val"])
    assert splits.novelty_counts("train")["seen"] == len(list(splits.pairs("train")))
    assert split(images[::-1], roles, seed=seed)[1] == ids


def test_the_seed_chooses_val():
    images = [image(number, "train", "old bus") for number in range(100)]
    first, second = (split(images, COCO, seed=seed)[1]["val"] for seed in (0, 1))
    assert len(first) == len(second) == 5
    assert first != second


def write_folds(folder, **lists):
    for fold, pairs in FOLDS.items():
        train, removed, test = lists.get(f"fold{fold}", (["1", "2", "3", "4"], [], []))
        document = {
            "heldout_pairs": [name.replace(" ", "_") for name in pairs],
            "train_images_split": train,
            "val_images_split": removed,
            "test_images_split": test,
        }
        (folder / f"dataset_splits_{fold}.json").write_text(json.dumps(document))


def test_published_lists_win_and_disagreements_are_counted(tmp_path):
    write_folds(tmp_path, fold2=(["1", "2", "4"], ["3"], ["5", "6"]))
    images = [
        image(1, "train", "old bus"),
        image(2, "train", "old bus", "red bus"),
        image(3, "train", "old bus"),
        image(5, "val", "red bus"),
        image(6, "val", "old bus"),
        image(7, "val", "red bus"),
    ]
    splits, ids = split(images, COCO, read_image_lists(tmp_path, NAMED["all"]))
    assert (ids["train"] | ids["val"], ids["test"]) == ({"1", "2"}, {"5", "6"})
    assert splits.novelty_counts("train")["novel"] == splits.novelty_counts("val")["novel"] == 0
    assert list(splits.disagreements.values()) == [1, 1, 1, 1]


def test_lists_for_other_pairs_are_refused(tmp_path):
    write_folds(tmp_path)
    with pytest.raises(PrimError, match="no fold for"):
        read_image_lists(tmp_path / "dataset_splits_1.json", NAMED["all"])


def test_the_folds_are_the_published_ones(shared):
    for fold, pairs in FOLDS.items():
        published = choose_pairs(str(shared / f"data/nikolaus/dataset_splits_{fold}.json"))
        assert sorted(published) == sorted(pairs)

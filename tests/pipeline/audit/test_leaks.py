import re
from dataclasses import replace

import pytest

from pipeline.audit.planting import TASKS, Copy
from primprep import language
from primprep.engine.backend import Backend
from primprep.language import find_parser
from primschema.manifest import ModelRecord


@pytest.fixture
def copy(built):
    return Copy(built / "compositions")


@pytest.mark.parametrize("task", TASKS)
def test_a_build_passes(primprep, built, task):
    printed = primprep("audit", built / task, "--source", built / "world").out
    assert "No leak found" in printed
    assert re.search(r"All \d+ files were compared", printed)


@pytest.mark.parametrize(
    ("split", "text"),
    [("train", "A small dog."), ("train", "Two little PUPPIES."), ("val", "The puppy is tiny.")],
)
def test_a_held_out_item_is_found_whatever_its_label(audit, primprep, copy, split, text):
    copy.add_caption(split, text)
    checks = audit(copy, fails=["heldout_items", "heldout_captions", "labels"])
    media_id = copy.splits[split][0].media_id
    assert checks["heldout_items"]["examples"] == [
        f"small dog in {split} {media_id}/planted: {text}"
    ]
    assert primprep("verify", "planted", "--json")["ok"]


@pytest.mark.parametrize("phrase", ["red buses", "children who stood", "the biggest geese"])
def test_a_held_out_pair_that_is_no_item_is_found_in_its_caption(audit, copy, phrase):
    copy.add_caption("train", f"A purple teapot near {phrase}.", only="teapot")
    checks = audit(copy, fails=["heldout_captions"])
    assert checks["heldout_captions"]["figures"]["captions"] == 1


def test_a_caption_is_judged_by_its_text_and_not_by_its_stored_lemmas(audit, copy):
    copy.items("train")[0]["text"] += " And a black kitten."
    assert "black cat" in audit(copy, fails=["heldout_captions"])["heldout_captions"]["examples"][0]


def test_the_recorded_synonyms_count_and_not_the_projects_own(audit, copy):
    copy.manifest.settings["synonym_lists"]["nouns"]["bus"].append("charabanc")
    copy.add_caption("train", "A red charabanc.")
    audit(copy, fails=["heldout_items", "heldout_captions", "labels"])


def test_a_validation_pair_must_be_neither_in_training_nor_the_tests(audit, copy):
    in_val, settings = {item["noun"] for item in copy.items("val")}, copy.manifest.settings
    item = next(item for item in copy.items("train") if item["noun"] not in in_val)
    words = {"adjective": [], "verb": [], item["kind"]: [item["modifier"]], "noun": [item["noun"]]}
    settings["val_pairs"] = {f"{item['modifier']} {item['noun']}": words}
    assert "Train has items" in audit(copy, fails=["val_pairs"])["val_pairs"]["message"]
    settings["val_pairs"] = {"red bus": settings["heldout_pairs"]["red bus"]}
    assert "both hold out" in audit(copy, fails=["val_pairs"])["val_pairs"]["message"]


def test_words_side_by_side_that_are_no_pair_only_warn(audit, copy):
    copy.add_caption("train", "A purple teapot on a red bus stop.", only="teapot")
    check = audit(copy)["heldout_adjacent"]
    assert (check["status"], check["figures"]) == ("warn", {"captions": 1})


@pytest.mark.parametrize("phrase", ["a flying bird", "an eating horse"])
def test_a_held_out_verb_before_its_noun_warns(audit, copy, phrase):
    copy.add_caption("train", f"A purple teapot near {phrase}.", only="teapot")
    check = audit(copy)["heldout_adjacent"]
    assert (check["status"], check["figures"]) == ("warn", {"captions": 1})


def test_a_verb_before_its_noun_counts_only_as_a_participle(audit, copy):
    copy.add_caption("train", "People eat horses near a purple teapot.", only="teapot")
    assert audit(copy)["heldout_adjacent"]["status"] == "pass"


def test_another_parser_is_used_when_asked_for(audit, copy, monkeypatch):
    class LinksRedToTheLastWord:
        def parse(self, texts):
            return [
                [t._replace(head=len(tokens) - 1) if t.text == "red" else t for t in tokens]
                if text.startswith("A red teapot")
                else []
                for text, tokens in zip(texts, builtin.parse(texts), strict=True)
            ]

    builtin = find_parser("builtin").load("cpu")
    record = ModelRecord(name="other", weights_sha256="")
    backend = Backend(record, lambda device: LinksRedToTheLastWord())
    monkeypatch.setitem(language._PARSERS, "other", lambda _: backend)
    copy.add_caption("train", "A red teapot on a bus")
    audit(copy)
    check = audit(copy, "--parser", "other", fails=["heldout_captions"])["heldout_captions"]
    assert "other (the build used builtin)" in check["message"]


def test_a_parser_that_needs_a_download_is_not_loaded_unasked(audit, copy):
    copy.update(models={"parser": ModelRecord(name="stanza", weights_sha256="")})
    assert audit(copy)["heldout_captions"]["status"] == "unchecked"


@pytest.mark.parametrize("task", TASKS)
def test_media_in_train_and_test(audit, built, task):
    copy = Copy(built / task)
    test = next(split for split in copy.splits if split.startswith("test"))
    shared = copy.splits["train"][0]
    if task == "tvg":
        unscored = dict.fromkeys(["visual_effects", "visual_low"])
        shared = replace(shared, items=[item | unscored for item in shared.items])
    copy.splits[test].append(shared)
    checks = audit(copy, fails=["shared_media"])
    assert checks["shared_media"]["examples"] == [f"{shared.media_id} is in train and {test}"]
    assert checks["twins"]["figures"]["twins"] == 0


def test_media_in_val_and_test_only_warn(audit, copy):
    copy.splits["test"].append(copy.splits["val"][0])
    assert audit(copy)["shared_media"]["status"] == "warn"


@pytest.mark.parametrize(
    ("was", "change"),
    [
        ("novel", {"novelty": "seen"}),
        ("novel", {"heldout_pairs": ["eat horse"]}),
        ("seen", {"novelty": "novel"}),
        ("seen", {"novelty": "unseen"}),
        ("seen", {"noun_index": 0}),
        ("seen", {"modifier_index": 99}),
    ],
)
def test_a_wrong_label(audit, copy, was, change):
    next(item for item in copy.items("test") if item["novelty"] == was).update(change)
    assert audit(copy, fails=["labels"])["labels"]["figures"] == {"wrong": 1}


def test_a_manifest_that_miscounts_novel_items(primprep, copy, tmp_path):
    manifest = copy.write(tmp_path / "set") / "manifest.json"
    head, _, tail = manifest.read_text().rpartition('"novel": ')
    manifest.write_text(f'{head}"novel": 1{tail}')
    printed = primprep("audit", "set", status=1)
    assert "The manifest counts" in printed.out
    assert "fails its audit (novelty labels)" in printed.err


def supporting_item(copy, episode):
    """A training item that is in the episode's noun support."""
    return next(i for i in copy.items("train") if i["item_id"] == episode["support_noun"][0])


def test_a_support_set_that_holds_its_target(audit, copy):
    episode = copy.episodes[3]
    episode["support_noun"][0] = episode["query"][0]
    check = audit(copy, fails=["episodes"])["episodes"]
    assert check["figures"] == {"faulty": 1, "episodes": 20}
    assert check["examples"][0].startswith("Episode 3,")


def test_a_support_image_that_holds_a_synonym_of_the_target(audit, copy):
    episode = next(episode for episode in copy.episodes if episode["kind"] == "adjective")
    copy.episodes = [episode]
    copy.manifest.settings["synonym_lists"]["nouns"]["teapot"] = ["teapot", episode["noun"]]
    media_id = supporting_item(copy, episode)["media_id"]
    copy.splits["train"].sort(key=lambda sample: sample.media_id != media_id)
    audit(copy)
    copy.add_caption("train", f"A {episode['modifier']} teapot.")
    assert "the target or a synonym" in audit(copy, fails=["episodes"])["episodes"]["examples"][0]


def test_a_support_image_that_holds_the_target_as_the_other_kind(audit, copy):
    episode = next(episode for episode in copy.episodes if episode["kind"] == "adjective")
    copy.episodes = [episode]
    media_id = supporting_item(copy, episode)["media_id"]
    copy.splits["train"].sort(key=lambda sample: sample.media_id != media_id)
    copy.add_caption("train", f"A {episode['modifier']} {episode['noun']}.")
    copy.splits["train"][0].items[-1]["kind"] = "verb"
    assert "the target or a synonym" in audit(copy, fails=["episodes"])["episodes"]["examples"][0]


def test_an_episode_with_a_test_item_or_another_pair(audit, copy):
    copy.episodes[0]["query"][0] = copy.items("test")[0]["item_id"]
    copy.episodes[1]["query"][0] = copy.episodes[1]["support_noun"][0]
    first, second = audit(copy, fails=["episodes"])["episodes"]["examples"]
    assert "not a training item" in first
    assert "query has" in second

import json
import shutil
from dataclasses import replace

import fsspec
import numpy as np
import pytest

from pipeline.audit.planting import TASKS, Copy, renamed
from primprep.sample import write_sample
from primprep.vision.detectron2 import COCO_CAVEAT, training_caveats
from primschema import Dataset
from primschema.manifest import ModelRecord


def test_an_image_under_two_ids_shows_in_its_first_row(audit, built):
    copy = Copy(built / "compositions")
    assert audit(copy)["twins"]["status"] == "pass"
    original, twin = copy.splits["train"][5], copy.splits["test"][7]
    # Other boxes, and a row that another batch rounded otherwise.
    noise = np.random.default_rng(0).normal(1, 0.001, original.features.shape[1])
    twin.features[0] = original.features[0] * noise
    check = audit(copy)["twins"]
    assert check["status"] == "warn"
    assert check["examples"] == [
        f"test {twin.media_id} has the whole-image features of train {original.media_id}"
    ]


@pytest.mark.slow
def test_a_copied_file_shows_in_a_real_models_features(primprep, built, tmp_path, scheduler):
    from tiny_models import write_tiny_resnet

    source, bare = shutil.copytree(built / "world/coco", tmp_path / "coco"), Copy(built / "bare")
    ids = [bare.splits[split][0].media_id for split in ("train", "test")]
    original, twin = (next(source.rglob(f"*{int(media_id):012d}.*")) for media_id in ids)
    twin.write_bytes(original.read_bytes() + b"\0")  # The files' digests must not give it away.
    flags = ["--regions", write_tiny_resnet(tmp_path), "--scheduler", scheduler, "--out", "set"]
    primprep("build", "compcoco", "--source", source, *flags)
    assert primprep("audit", "set", "--json")["checks"]["twins"]["examples"] == [
        f"test {ids[1]} has the whole-image features of train {ids[0]}"
    ]


def test_a_video_under_two_ids_shows_in_its_features(audit, built):
    copy = Copy(built / "tvg")
    copy.splits["novel_word"].append(renamed(copy.splits["val"][0], "again"))
    copy.splits["novel_word"].append(renamed(copy.splits["test_trivial"][0], "harmless"))
    copy.splits["train"].append(renamed(copy.splits["train"][0], "harmless too"))
    original = copy.splits["val"][0].media_id
    assert audit(copy)["twins"]["examples"] == [
        f"novel_word again has the features of val {original}"
    ]


@pytest.mark.parametrize("flag", ["--source", "--images"])
def test_files_show_a_twin_that_nothing_stored_can(audit, built, tmp_path, flag):
    copy = Copy(built / "vqa")
    assert audit(copy)["twins"]["status"] == "unchecked"
    source = shutil.copytree(built / "world/clevr", tmp_path / "clevr")
    original, twin = (
        next(source.rglob(f"{copy.splits[split][1].media_id}.png")) for split in ("train", "test")
    )
    shutil.copy(original, twin)
    check = audit(copy, flag, source)["twins"]
    assert check["status"] == "warn"
    assert f"test {twin.stem} has the files of train {original.stem}" in check["examples"]
    twin.unlink()
    check = audit(copy, flag, source)["twins"]
    assert check["status"] == "unchecked"
    assert check["figures"]["files_compared"] == check["figures"]["media"] - 1


@pytest.mark.parametrize(
    ("task", "flag", "folder"), [("compositions", "--images", "coco"), ("tvg", "--videos", ".")]
)
def test_files_are_found_by_their_names(primprep, built, task, flag, folder):
    result = primprep("audit", built / task, flag, built / "world" / folder, "--json")
    figures = result["checks"]["twins"]["figures"]
    assert figures["files_compared"] == figures["media"]


def test_images_are_found_though_the_source_lacks_closure(primprep, built, tmp_path):
    assert "closure" in Dataset(built / "vqa").manifest.splits
    apart = shutil.ignore_patterns("closure")
    source = shutil.copytree(built / "world/clevr", tmp_path / "clevr", ignore=apart)
    copy = Copy(built / "vqa")
    copy.splits["closure"] = copy.splits.pop("closure")
    for dataset in (built / "vqa", copy.write(tmp_path / "reordered")):
        twins = primprep("audit", dataset, "--source", source, "--json")["checks"]["twins"]
        assert twins["figures"]["files_compared"] == twins["figures"]["media"]


def test_the_sample_is_found_in_the_cache_only_if_it_is_the_same_world(primprep, built, tmp_path):
    def compared():
        result = primprep("audit", built / "compositions", "--json")
        return result["checks"]["twins"]["figures"]["files_compared"]

    write_sample(tmp_path / "cache/sample/other", count=48, seed=1, parts=["coco"])
    assert compared() == 0
    (tmp_path / "cache/sample/same").symlink_to(built / "world")
    assert compared() == Dataset(built / "compositions").manifest.counts["media"].kept


def test_held_out_words_that_training_never_shows(audit, built):
    copy = Copy(built / "compositions")
    copy.update(episodes=None)
    novel = [item for item in copy.items("test") if item["novelty"] == "novel"]
    pair, noun = novel[0]["heldout_pairs"][0], novel[0]["noun"]
    nouns = set(copy.manifest.settings["heldout_pairs"][pair]["noun"])
    for sample in copy.splits["train"]:
        sample.items[:] = [item for item in sample.items if nouns.isdisjoint(item["lemmas"])]
    copy.splits["train"] = [sample for sample in copy.splits["train"] if sample.items]
    seen = {(item["modifier"], item["noun"]) for item in copy.items("train")}
    for item in (*copy.items("val"), *copy.items("test")):
        if item["novelty"] == "seen" and (item["modifier"], item["noun"]) not in seen:
            item["novelty"] = "unseen"
    check = audit(copy)["unseen_words"]
    assert check["status"] == "warn"
    assert check["figures"]["novel_items"] >= sum(item["noun"] == noun for item in novel)
    (line,) = (line for line in check["examples"] if line.startswith(pair))
    assert line.endswith(", 0 with its noun")


def test_unseen_words_of_queries_are_counted_by_item(audit, built):
    copy = Copy(built / "tvg")
    known = {lemma for item in copy.items("train") for lemma in item["lemmas"]}
    copy.items("test_trivial")[0]["lemmas"][:2] = ["quokka", "yodel"]
    check = audit(copy)["unseen_words"]
    for split, share in check["figures"]["shares"].items():
        assert share == np.mean([not known.issuperset(i["lemmas"]) for i in copy.items(split)])
    assert check["status"] == "warn"


def test_a_small_test_warns_and_a_large_one_passes(audit, built):
    copy = Copy(built / "compositions")
    novel = [item for item in copy.items("test") if item["novelty"] == "novel"]
    check = audit(copy)["test_size"]
    assert (check["status"], check["figures"]["items"]) == ("warn", len(novel))
    assert check["figures"]["images"] == len({item["media_id"] for item in novel})

    copy = Copy(built / "vqa")
    del copy.splits["closure"]
    first = copy.splits["test"][0]
    copy.splits["test"] = [replace(first, items=first.items[:1] * 1000)]
    check = audit(copy)["test_size"]
    assert check["status"] == "pass"
    assert "±3.1 points" in check["message"]


def test_a_detector_that_saw_the_test_images(audit, built):
    copy = Copy(built / "compositions")
    assert audit(copy)["models"]["status"] == "pass"
    detector = ModelRecord(name="detectron2", weights_sha256="", caveats=[COCO_CAVEAT])
    copy.manifest.models["regions"] = detector
    check = audit(copy)["models"]
    assert check["status"] == "warn"
    assert COCO_CAVEAT in check["examples"][0]


@pytest.mark.parametrize(
    ("name", "seen"),
    [
        *((name, "Visual Genome") for name in ("visual_genome_train", "vg_train", "VG150", "gqa")),
        ("COCO_2017_train", "COCO images"),
        ("avg_scenes", None),
        ("vggface", None),
    ],
)
def test_a_detectors_training_set_decides_its_caveat(name, seen):
    caveats = training_caveats([name])
    assert [seen in caveat for caveat in caveats] == ([True] if seen else [])


def test_low_sets_are_counted_as_a_plain_loop_counts_them(audit, built):
    copy, generator = Copy(built / "tvg"), np.random.default_rng(0)
    items = copy.items("train")
    for item in items:
        for name, effects in (("word_low", "word_effects"), ("visual_low", "visual_effects")):
            item[name] = np.flatnonzero(generator.random(len(item[effects])) < 0.3).tolist()
    tags = [{item["xpos"][at][:2] for at in item["word_low"]} for item in items]
    check = audit(copy)["low_sets"]
    assert check["status"] == "note"
    assert check["figures"]["holding"] == {
        "noun": sum("NN" in held for held in tags),
        "verb": sum("VB" in held for held in tags),
        "noun_or_verb": sum(bool(held & {"NN", "VB"}) for held in tags),
        "moment_clip": sum(bool({*i["visual_low"]} & {*i["moment_clips"]}) for i in items),
    }
    copy.manifest.settings["mask_rates"]["strict"] = True
    assert audit(copy)["low_sets"]["status"] == "warn"


def test_frame_effects_on_a_test_split(audit, built):
    copy = Copy(built / "tvg")
    assert audit(copy)["test_effects"]["status"] == "pass"
    copy.splits["novel_word"].append(copy.splits["train"].pop())
    assert audit(copy)["test_effects"]["figures"] == {"splits": ["novel_word"]}


@pytest.mark.slow
@pytest.mark.parametrize("task", TASKS)
@pytest.mark.parametrize("emptied", ["val", "train", "tests"])
def test_empty_splits(primprep, built, tmp_path, task, emptied):
    copy = Copy(built / task)
    copy.update(episodes=None)
    for split in copy.splits:
        if emptied == (split if split in ("train", "val") else "tests"):
            copy.splits[split] = []
    copy.write(tmp_path / "set")
    # With no training item, no test item is `seen`.
    sound = (task, emptied) != ("compositions", "train")
    assert primprep("report", "set", "--json")["ok"] == sound


def test_a_url_gives_what_its_folder_gives(primprep, built):
    memory = fsspec.filesystem("memory")
    memory.put(str(built / "compositions"), "/audited", recursive=True)
    try:
        remote = primprep("audit", "memory://audited", "--json")
        assert primprep("report", "memory://audited", "--json")["out"] == "audited-report.html"
    finally:
        memory.rm("/audited", recursive=True)
    assert remote == primprep("audit", built / "compositions", "--json")


@pytest.mark.parametrize(
    ("task", "flags", "message"),
    [
        ("vqa", ["--parser", "builtin"], "a vqa dataset has none"),
        ("compositions", ["--parser", "nonesuch"], "no such parser"),
        ("compositions", ["--videos", "."], "Name their folder with --images"),
        ("compositions", ["--images", "absent"], "is not a folder"),
        ("compositions", ["--images", "."], "holds none of this dataset's images"),
        ("compositions", ["--source", "other.jsonl"], "is not the source of this dataset"),
    ],
)
def test_bad_flags_get_one_message(primprep, built, tmp_path, task, flags, message):
    media_id = Dataset(built / task).items("train")["media_id"][0].as_py()
    (tmp_path / "other.jsonl").write_text(json.dumps({"image_id": media_id, "caption": "A cow."}))
    assert message in primprep("audit", built / task, *flags, status=1).err


@pytest.mark.parametrize("name", ["train/items-00000.parquet", "test/shard-00000.tar"])
def test_a_damaged_dataset_gets_no_verdict(primprep, built, tmp_path, name):
    damaged = shutil.copytree(built / "compositions", tmp_path / "set") / name
    damaged.write_bytes(damaged.read_bytes()[:2000])
    printed = primprep("audit", "set", status=1)
    assert not printed.out
    assert name in printed.err

import json
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pyarrow.parquet as pq
import pytest

from corpora import write_coco, write_jsonl
from primprep.vision import find_region_extractor
from primprep.vision.regions import RegionRequest
from primschema import Dataset
from primtrain.cli import main as primtrain

OUT = Path("shards/compcoco")


def all_items(location=OUT):
    dataset = Dataset(location)
    return [item for split in dataset.manifest.splits for item in dataset.items(split).to_pylist()]


def computed(result):
    return {stage["stage"] for stage in result["stages"] if stage["computed_partitions"]}


@pytest.mark.slow
def test_the_main_job_learns_novel_pairs_from_the_image(primprep, scheduler, regions):
    built = primprep("build", "compcoco", "--regions", regions, "--scheduler", scheduler)
    assert built["name"] == "sample"
    assert primprep("verify", "shards")["ok"]
    assert primtrain(["run", "shards", "--out", "run", "--episodes", "20"]) == 0
    metrics = json.loads(Path("run/metrics.json").read_text())
    for group in ("test_seen", "test_novel"):
        assert metrics[group]["accuracy"] > metrics[group]["baseline_accuracy"] + 0.15


def test_build_verify_and_train(build, primprep):
    splits = build()["splits"]
    assert primprep("verify", "shards")["ok"]
    assert primtrain(["run", "shards", "--out", "run", "--epochs", "1", "--episodes", "4"]) == 0
    metrics = json.loads(Path("run/metrics.json").read_text())
    for novelty in ("seen", "novel"):
        assert metrics[f"test_{novelty}"]["items"] == splits["test"][novelty] > 0


def test_items_hold_their_own_words_boxes_and_features(build, world, regions):
    build("--shard-size", "25")
    dataset = Dataset(OUT)
    assert len(dataset.manifest.splits["train"].shards) > 1
    for item in all_items():
        spans = zip(item["char_starts"], item["char_ends"], strict=True)
        assert [item["text"][start:end] for start, end in spans] == item["words"]
        assert item["lemmas"][item["modifier_index"]] == item["modifier"]
        assert item["lemmas"][item["noun_index"]] == item["noun"]
        assert (item["novelty"] == "novel") == bool(item["heldout_pairs"])

    source = json.loads((world / "coco/annotations/instances_val2014.json").read_text())
    extractor = find_region_extractor(regions).load("cpu")
    for item in dataset.items("test").to_pylist()[::20]:
        image_id = int(item["media_id"])
        given = [row["bbox"] for row in source["annotations"] if row["image_id"] == image_id]
        boxes = np.float32([[0, 0, 128, 96], *([x, y, x + w, y + h] for x, y, w, h in given)])
        data = (world / f"coco/val2014/COCO_val2014_{image_id:012d}.jpg").read_bytes()
        (expected,) = extractor.extract([RegionRequest(data, 1, boxes)])
        np.testing.assert_array_equal(dataset.boxes(item), boxes)
        np.testing.assert_allclose(dataset.features(item), expected, rtol=2e-3, atol=1e-3)


def test_moving_the_source_or_changing_the_split_reruns_nothing(build, world):
    assert computed(build()) == {"images", "parse", "regions", "episodes"}
    first = (OUT / "manifest.json").read_text()
    ids = {(i["text_id"], i["modifier_index"], i["noun_index"]): i["item_id"] for i in all_items()}
    assert str(Path.cwd().parent) not in first

    again = build("--source", shutil.copytree(world, "moved here"))
    assert computed(again) == set()
    assert sum(stage["model_loads"] for stage in again["stages"]) == 0
    assert (OUT / "manifest.json").read_text() == first

    fold = build("--holdout", "2", "--seed", "5")
    assert computed(fold) == {"episodes"}
    assert fold["splits"]["train"]["media"] > again["splits"]["train"]["media"]
    for item in all_items():
        place = item["text_id"], item["modifier_index"], item["noun_index"]
        assert ids.get(place, item["item_id"]) == item["item_id"]


def test_episodes_are_drawn_again_without_touching_the_shards(build, primprep, scheduler):
    assert 1 < build()["episodes"]["shots"] < 32
    built = (OUT / "manifest.json").read_text()
    shard = (OUT / "train/shard-00000.tar").stat()
    redraw = ("episodes", "shards", "--scheduler", scheduler)

    assert computed(primprep(*redraw, "--shots", "2", "--count", "7")) == {"episodes"}
    assert [len(ids) for ids in Dataset(OUT).episodes()["query"].to_pylist()] == [2] * 7
    assert "The largest is --shots" in primprep(*redraw, "--shots", "99", fails=True)
    assert primprep("verify", OUT)["ok"]
    assert (OUT / "train/shard-00000.tar").stat().st_ino == shard.st_ino
    primprep(*redraw)
    assert (OUT / "manifest.json").read_text() == built


def test_too_many_shots_are_refused_before_features_are_computed(build):
    assert "The largest is --shots" in build("--shots", "99", fails=True)
    assert not Path("cache/regions").exists()


def test_a_replaced_image_gets_new_features(build, world):
    source = shutil.copytree(world, Path("source"))
    build("--source", source)
    first, *_, last = sorted(source.glob("coco/val2014/*"))
    item = all_items()[-1]
    before = Dataset(OUT).features(item)
    shutil.copy(first, last)
    assert computed(build("--source", source)) == {"images", "regions"}
    assert not np.array_equal(Dataset(OUT).features(all_items()[-1]), before)


def test_every_record_is_accounted_for(build):
    fine = ["An old bus.", "Nothing."], [[1, 1, 9, 9]]
    images = dict.fromkeys(range(1, 7), ("train", *fine))
    images[7] = ("train", ["A red bus.", "An old bus."], [[1, 1, 9, 9]])
    images[8] = ("val", ["A red bus.", ""], [[1, 1, 9, 0], [50, 1, 90, 9]])
    source = write_coco(Path("coco"), images)
    (source / "train2014/000000000001.jpg").unlink()
    cut = source / "train2014/000000000002.jpg"
    cut.write_bytes(cut.read_bytes()[:-40])

    assert "1 of 8 images are missing" in build("--source", source, fails=True)
    counts = build("--source", source, "--skip-missing")["counts"]
    columns = ("read", "kept", "excluded", "dropped", "repaired")
    assert {kind: [tally[c] for c in columns] for kind, tally in counts.items()} == {
        "media": [8, 5, 2, 1, 0],
        "text": [16, 5, 8, 3, 0],
        "box": [9, 5, 2, 2, 1],
    }
    assert len(Dataset(OUT).rejects()) == 7


def test_a_failed_rebuild_leaves_the_old_dataset(build, primprep):
    build("--regions", "none")
    broken = write_coco(Path("coco"), {1: ("train", [""] * 6, [])})
    assert "6 of 6 text records are bad" in build("--source", broken, fails=True)
    assert primprep("verify", OUT)["ok"]


def test_a_corpus_of_captions_alone_builds_and_trains(build):
    texts = ["A green car.", "An old tree.", "A red bus."]
    records = [{"id": f"photo.{number}", "caption": texts[number % 3]} for number in range(60)]
    built = build("--source", write_jsonl(Path("mine.jsonl"), records), "--regions", "none")
    assert built["splits"]["test"]["media"] == 6
    assert "red" not in Dataset(OUT).items("train")["modifier"].to_pylist()
    assert primtrain(["run", str(OUT), "--epochs", "1", "--method", "pretrain"]) == 0


def test_pairs_lists_the_items_before_anything_is_held_out(build, primprep, world, scheduler):
    build("--regions", "none")
    assert computed(primprep("pairs", world, "--scheduler", scheduler)) == set()
    rows = {row["item_id"]: row for row in pq.read_table("pairs.parquet").to_pylist()}
    assert {row["split"] for row in rows.values()} == {"train", "val"}
    assert len(rows) > len(all_items())
    for item in all_items():
        row = rows[item["item_id"]]
        assert all(row[column] == item[column] for column in row.keys() - {"split"})


PLAIN_READER = """
import glob, sys
sys.modules.update(primschema=None, primprep=None, primtrain=None)
import numpy as np, pyarrow.parquet as pq, webdataset

rows = pq.read_table(sorted(glob.glob("shards/compcoco/train/*.parquet"))).to_pylist()
by_id = {row["item_id"]: row for row in rows}
tars = sorted(glob.glob("shards/compcoco/train/*.tar"))
for sample in webdataset.WebDataset(tars, shardshuffle=False).decode():
    for item in sample["json"]["items"]:
        row = by_id.pop(item["item_id"])
        with open("shards/compcoco/" + row["shard"], "rb") as tar:
            tar.seek(row["features_offset"])
            assert np.array_equal(np.load(tar), sample["features.npy"])
        assert len(sample["boxes.npy"]) == len(sample["features.npy"])
print(len(rows), len(by_id))
"""


def test_plain_webdataset_and_pyarrow_read_the_shards(build):
    items = build("--shard-size", "25")["splits"]["train"]["items"]
    printed = subprocess.check_output([sys.executable, "-c", PLAIN_READER], text=True)
    assert printed.split() == [str(items), "0"]


def test_flags_win_over_the_config_which_wins_over_the_profile(build):
    Path("build.toml").write_text('profile = "paper"\nparser = "builtin"\nholdout = 3\nseed = 1\n')
    build("--config", "build.toml", "--seed", "2", "--regions", "none")
    settings = Dataset(OUT).manifest.settings
    assert [settings[key] for key in ("parser", "holdout", "seed")] == ["builtin", "3", 2]
    Path("build.toml").write_text("holdouts = 3\n")
    assert "holdouts in build.toml is an unknown key" in build("--config", "build.toml", fails=True)


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        (["--source", "absent"], "does not exist"),
        (["--holdout", "5"], "--holdout 5"),
        (["--shard-size", "0"], "--shard-size is '0'"),
        (["--workers", "1"], "cannot go with --scheduler"),
        (["--regions", "timm:local-dir:absent"], "absent"),
        (["--cache", "shards/compcoco/cache"], "inside --out"),
        (["--out", "."], "inside --out"),
    ],
)
def test_a_mistake_gets_one_message(build, flags, message):
    printed = build(*flags, fails=True)
    assert message in printed
    assert printed.count("\n") == 1
    assert not OUT.exists()


def test_a_corpus_is_not_built_under_anothers_name(primprep, world):
    assert "Build compcoco from it" in primprep(
        "build", "compflickr", "--source", world, fails=True
    )


def test_verify_fails_and_names_a_cut_shard(build, primprep):
    build("--regions", "none")
    shard = OUT / "val/shard-00000.tar"
    shard.write_bytes(shard.read_bytes()[:1024])
    assert "val/shard-00000.tar has 1,024 bytes" in primprep("verify", OUT, fails=True)

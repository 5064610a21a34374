import json
import shutil
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

from corpora import write_jsonl
from primprep.language.synonyms import load_synonyms
from primprep.sample import write_sample
from primprep.splits.pair_lists import BarePair
from primprep.splits.suggestions import Limits, suggest_pairs
from primschema import Dataset

OUT = Path("shards/compcoco")
LOOSE = ("--min-test-images", "2", "--min-train-images", "5", "--max-removed", "0.4")


def size_of(folder):
    return sum(path.stat().st_size for path in Path(folder).rglob("*") if path.is_file())


def shards(folder):
    files = Dataset(folder).manifest.files
    return {name: file for name, file in files.items() if name.endswith(".tar")}


def test_suggested_pairs_build_with_the_counts_that_were_promised(
    build, primprep, world, scheduler
):
    flags = ("--count", "3", "--out", "pairs.csv", "--scheduler", scheduler)
    proposal = primprep("suggest", world, *LOOSE, *flags)
    built = build("--holdout", "pairs.csv", "--regions", "none")
    counts = Dataset(OUT).manifest.statistics["heldout"]
    assert len(counts) == 3
    assert {pair: (found["val"][0], found["train"][0]) for pair, found in counts.items()} == {
        each["pair"]: (each["test_images"], each["removed_images"]) for each in proposal["pairs"]
    }
    removed = built["counts"]["media"]["excluded_by_reason"]["held out"]
    assert removed == proposal["removed_images"] <= 0.4 * proposal["train_images"]
    refusal = primprep("suggest", world, "--min-test-images", "999", *flags, fails=True)
    assert "Lower --min-test-images" in refusal


def test_suggestions_count_synonyms_and_leave_their_words_in_training():
    def images(*phrases, copies):
        return [[BarePair(*phrase.split(), "adjective", True)] for phrase in phrases] * copies

    grid = [f"{adjective} {noun}" for adjective in ("tiny", "old") for noun in ("puppy", "car")]
    train = images(*grid, "hot pretzel", copies=10)
    test = images("little puppy", "small dog", "small car", "hot pretzel", copies=3)
    suggestions, removed = suggest_pairs(train, test, load_synonyms(None), Limits(1, 3, 5, 1))
    assert (suggestions, removed) == ([("small dog", 6, 10, 10, 10)], 10)
    # With "small car" too, nothing in training would be small; nothing else is ever hot.
    assert suggest_pairs(train, test, load_synonyms(None), Limits(3, 3, 5, 1))[0] == suggestions


def test_a_dry_run_foretells_the_build_and_reads_no_image(build, world):
    blank = shutil.copytree(world, Path("blank"))
    for image in blank.rglob("*.jpg"):
        image.write_bytes(b"")
    dry = build("--source", blank, "--dry-run")
    assert not Path("shards").exists()
    assert [stage["cached_rows"] for stage in dry["stages"]] == [0, 0]

    assert dry["splits"] == build()["splits"]
    assert dry["disk"]["dataset"]["bytes"] == pytest.approx(size_of(OUT), rel=0.25)
    before = Dataset(OUT).manifest
    parse, regions = build("--dry-run", "--holdout", "1")["stages"]
    assert parse["cached_rows"] == parse["rows"] > 0
    assert regions["cached_rows"] is None
    assert Dataset(OUT).manifest == before


@pytest.mark.parametrize(
    ("task", "part"), [("vqa", "clevr"), pytest.param("tvg", "charades", marks=pytest.mark.slow)]
)
def test_a_dry_run_of_effects_and_its_exported_split(primprep, scheduler, regions, task, part):
    write_sample(Path("sample"), count=40, seed=0, parts=[part])
    command = ["effects", "--task", task, "--source", "sample", "--scorer", "random"]
    command += ["--regions", regions, "--scheduler", scheduler, "--out", "out"]
    dry = primprep(*command, "--dry-run")
    assert not Path("out").exists() and not Path("cache").exists()
    assert dry["splits"] == primprep(*command)["splits"]
    assert 0.5 < dry["disk"]["dataset"]["bytes"] / size_of("out") < 1.25

    primprep("export-split", "out")
    for name, ids in json.loads(Path("split.json").read_text())["splits"].items():
        assert sum(map(len, ids["texts"].values())) == dry["splits"][name]["items"]
    assert "--seed 0" in primprep(
        "build",
        "custom",
        "--source",
        write_jsonl(Path("a.jsonl"), []),
        "--image-lists",
        "split.json",
        fails=True,
    )


def test_an_exported_split_builds_the_same_shards_whatever_the_seed(build, primprep):
    build("--regions", "none", "--holdout", "2", "--seed", "3")
    primprep("export-split", OUT, "--out", "split.json")
    exported = Path("split.json").read_text()
    assert not any(text in exported for text in Dataset(OUT).items("test")["text"].to_pylist())

    again = ("--regions", "none", "--image-lists", "split.json", "--out", "again")
    assert not any("exported" in warning for warning in build(*again)["warnings"])
    assert shards("again") == shards(OUT)
    assert "other held-out pairs" in build(*again, "--holdout", "1", fails=True)
    assert "inside the dataset" in primprep("export-split", OUT, "--out", OUT / "a", fails=True)


def test_validation_pairs_and_removed_images_pass_the_audit_and_can_be_shared(build, primprep):
    options = ("--regions", "none", "--holdout", "2", "--removed-images", "test")
    built = build(*options, "--val-compositions")
    assert built["splits"]["val"]["novel"] > 0 == built["splits"]["train"]["novel"]
    assert "held out" not in built["counts"]["media"]["excluded_by_reason"]
    audit = primprep("audit", OUT)
    assert audit["ok"] and audit["checks"]["val_pairs"]["status"] == "pass"

    primprep("export-split", OUT)
    build("--regions", "none", "--image-lists", "split.json", "--out", "again")
    assert shards("again") == shards(OUT)


def test_a_source_that_cannot_give_the_exported_split_is_noticed(build, primprep):
    records = [{"id": number, "caption": "A green car."} for number in range(40)]
    usual = ("--regions", "none", "--source", write_jsonl(Path("mine.jsonl"), records))
    build(*usual)
    primprep("export-split", OUT)
    usual += ("--image-lists", "split.json")
    trained = int(Dataset(OUT).items("train")["media_id"][0].as_py())

    records[trained]["caption"] = "An old tree."
    write_jsonl(Path("mine.jsonl"), records)
    assert any("train items are not" in warning for warning in build(*usual)["warnings"])
    del records[trained]
    write_jsonl(Path("mine.jsonl"), records)
    assert "lacks 1 of the 40 images" in build(*usual, fails=True)
    assert build(*usual, "--skip-missing")["counts"]["media"]["kept"] == 39


def test_imported_features_reach_their_own_items(primprep, scheduler):
    described = {"caption": "A green car.", "width": 60, "height": 40, "boxes": [[1, 1, 9, 9]]}
    source = write_jsonl(Path("mine.jsonl"), [{"id": n} | described for n in range(20)])
    np.savez("features.npz", **{str(n): [[n, 1], [n, 2]] for n in range(20)})
    command = ["build", "custom", "--source", source, "--features", "features.npz"]
    command += ["--scheduler", scheduler, "--shard-size", "7"]
    dry = primprep(*command, "--dry-run")
    assert (
        dry["splits"] == primprep(*command, "--profile", "paper", "--parser", "builtin")["splits"]
    )
    assert primprep("verify", "shards")["ok"]

    dataset = Dataset("shards")
    assert dataset.manifest.settings["features"]["name"] == "features.npz"
    for item in dataset.items("train").to_pylist():
        number = int(item["media_id"])
        assert dataset.features(item).tolist() == [[number, 1], [number, 2]]
        assert dataset.boxes(item).tolist() == [[0, 0, 60, 40], [1, 1, 9, 9]]
    assert "takes the place" in primprep(*command, "--regions", "timm", fails=True)


def test_images_give_the_sizes_that_features_and_annotations_lack(primprep, scheduler):
    Path("photos").mkdir()
    records = [{"id": n, "image": f"{n}.png", "caption": "A green car."} for n in range(20)]
    records[0] |= {"width": 50, "height": 30}  # Its file is never looked for.
    for n in range(1, 20):
        Image.new("RGB", (50 + n, 30)).save(f"photos/{n}.png")
    arrays = {"features": [[1, 2]], "boxes": [[2, 2, 9, 90]]}
    np.savez("f.npz", **{f"{n}_{name}": arrays[name] for n in range(20) for name in arrays})
    source = write_jsonl(Path("mine.jsonl"), records)
    command = ["build", "custom", "--source", source, "--features=f.npz", "--scheduler", scheduler]
    assert "see --images" in primprep(*command, fails=True)
    assert primprep(*command, "--images", "photos")["counts"]["media"]["kept"] == 20

    dataset = Dataset("shards")
    for item in dataset.items("train").to_pylist():
        width = 50 + int(item["media_id"])
        assert dataset.boxes(item).tolist() == [[0, 0, width, 30], [2, 2, 9, 30]]

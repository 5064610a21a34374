"""Exports for open_clip, read back with webdataset and with open_clip's own trainer."""

import errno
import json
import os
import re
import shlex
import shutil
import subprocess
import sys
from itertools import pairwise
from pathlib import Path

import pytest
import webdataset
from webdataset.tariterators import tarfile_samples

import primprep as api
from primprep.cli import main
from primprep.export import open_clip_tars
from primschema import Dataset, PrimError
from tiny_clip import write_tiny_clip

ROOT = Path(__file__).resolve().parents[2]
SPLITS = ("train", "val", "test")
NO_PAIR, HELD_OUT = "Here is a café.", "A black cat."


@pytest.fixture(scope="module")
def built(world, scheduler, tmp_path_factory):
    """A `world` whose every image has a caption with no pair, and a dataset of it, `bare`."""
    root = tmp_path_factory.mktemp("export")
    shutil.copytree(world, root / "world")
    for file in root.glob("world/**/captions_*.json"):
        coco = json.loads(file.read_text())
        coco["annotations"] += [
            {"id": 10**6 + image["id"], "image_id": image["id"], "caption": NO_PAIR}
            for image in coco["images"]
        ]
        file.write_text(json.dumps(coco))
    common = {"source": root / "world", "scheduler": scheduler, "cache": root / "cache"}
    api.build_compositions(
        "compcoco", regions="none", episodes=4, shard_size=25, out=root / "bare", **common
    )
    api.add_layer(shutil.copytree(root / "bare", root / "set"), "images", **common)
    return root


@pytest.fixture
def export(primprep, built):
    def run(*flags, dataset=built / "set", fails=False):
        return primprep("export", dataset, "--to", "open_clip", "--out", "out", *flags, fails=fails)

    return run


def samples(tars):
    for sample in webdataset.WebDataset(tars, shardshuffle=False):
        yield sample | json.loads(sample["json"]) | {"text": sample["txt"].decode()}


def contents(folder):
    files = (path for path in Path(folder).rglob("*") if path.is_file())
    return {path.relative_to(folder): path.read_bytes() for path in files}


def last_scores(run):
    return json.loads((run / "checkpoints/results.jsonl").read_text().splitlines()[-1])


def source_captions(world):
    files = world.rglob("captions_*.json")
    captions = (each for file in files for each in json.loads(file.read_text())["annotations"])
    return {(str(each["image_id"]), str(each["id"]), each["caption"]) for each in captions}


def test_each_of_the_sources_captions_comes_once_with_its_picture(export, built):
    result, dataset = export("--shard-size", 70), Dataset(built / "set")
    pictures = {file.name: file for file in built.glob("world/**/*.jpg")}
    for split in SPLITS:
        files = {row["media_id"]: row["file"] for row in dataset.media(split).to_pylist()}
        read = list(samples(result["tars"][split]))
        assert sorted((s["media_id"], s["text_id"], s["text"]) for s in read) == sorted(
            caption for caption in source_captions(built / "world") if caption[0] in files
        )
        assert sum(sample["text"] == NO_PAIR for sample in read) == len(files)
        assert all(s["jpg"] == pictures[files[s["media_id"]]].read_bytes() for s in read)
        assert len({sample["__key__"] for sample in read}) == len(read)
        counts = result["splits"][split]
        assert (counts["samples"], counts["images"]) == (len(read), len(files))


def test_tars_are_even_and_an_images_captions_are_apart(export):
    result = export("--shard-size", 70)
    sizes = json.loads(Path("out/train/sizes.json").read_text())
    assert sizes == {name: len(list(samples(f"out/train/{name}"))) for name in sizes}
    assert len(sizes) > 2 and max(sizes.values()) <= min(min(sizes.values()) + 1, 70)
    ids = [sample["media_id"] for sample in samples(result["tars"]["train"])]
    assert sum(one == other for one, other in pairwise(ids)) < 0.05 * len(ids)


def test_a_held_out_caption_stays_out_though_a_list_trains_on_its_image(
    primprep, export, built, scheduler
):
    primprep("export-split", built / "bare", "--out", "split.json")
    world = shutil.copytree(built / "world", "world")
    for file in Path(world).rglob("captions_*.json"):
        file.write_text(file.read_text().replace(json.dumps(NO_PAIR), json.dumps(HELD_OUT)))
    flags = ["--source", world, "--regions", "none", "--scheduler", scheduler, "--episodes", 4]
    flags += ["--image-lists", "split.json", "--layers", "images", "--out", "listed"]
    primprep("build", "compcoco", *flags)
    tars = export(dataset="listed")["tars"]
    has_it = {split: any(s["text"] == HELD_OUT for s in samples(tars[split])) for split in SPLITS}
    assert has_it == {"train": False, "val": False, "test": True}


def test_it_is_deterministic_and_replaces_an_earlier_export(export, built):
    export("--shard-size", 20)
    export()
    again = api.export_dataset(shutil.copytree(built / "set", "moved"), out="again")
    assert contents("out") == contents("again")
    assert f"train {again.splits['train'].samples}" in repr(again)


def test_missing_images_are_counted(primprep, export, built, scheduler):
    dataset = Dataset(shutil.copytree(built / "bare", "set"))
    world, [gone, *others] = (
        shutil.copytree(built / "world", "world"),
        dataset.media("val").to_pylist(),
    )
    next(Path(world).rglob(gone["file"])).unlink()
    flags = ["--source", world, "--scheduler", scheduler, "--skip-missing", "--name", "some"]
    primprep("add", "images", "set", *flags)
    assert "Choose from some with --layer" in export(dataset="set", fails=True)

    result = export("--layer", "some", dataset="set")
    counts = result["splits"]["val"]
    assert (counts["missing_images"], counts["missing_captions"]) == (1, len(gone["texts"]))
    assert counts["samples"] == sum(len(row["texts"]) for row in others)
    assert gone["media_id"] not in {s["media_id"] for s in samples(result["tars"]["val"])}
    assert "lacks 1 image of val" in result["warnings"][0]
    assert json.loads(Path("out/export.json").read_text())["splits"] == result["splits"]


def test_a_dataset_of_an_earlier_release_gives_its_items_texts(export, built):
    file = Path(shutil.copytree(built / "set", "set"), "manifest.json")
    manifest = json.loads(file.read_text())
    manifest["files"] = {k: v for k, v in manifest["files"].items() if not k.startswith("media/")}
    file.write_text(json.dumps(manifest))
    result = export(dataset="set")
    assert "earlier release" in result["warnings"][0]
    texts = Dataset("set").items("train")["text_id"].unique().to_pylist()
    assert sorted(s["text_id"] for s in samples(result["tars"]["train"])) == sorted(texts)


def test_what_cannot_be_exported_is_refused_with_a_remedy(export, built):
    assert "primprep add images" in export(dataset=built / "bare", fails=True)
    assert "videos" in export(dataset=ROOT / "tests/training/format1/tvg", fails=True)
    assert "inside the dataset" in export("--out", built / "set/out", fails=True)
    assert not Path("out").exists()


def test_a_folder_of_other_files_is_refused(export, built):
    export()
    Path("out/train/notes.txt").write_text("mine")
    for folder, named in (("out", "train/notes.txt"), (built / "bare", "README.md")):
        before = contents(folder)
        assert named in export("--out", folder, fails=True)
        assert contents(folder) == before


def test_a_failure_leaves_the_earlier_export_as_it_was(export, built, monkeypatch):
    export()
    before = contents("out")
    tar = Path(shutil.copytree(built / "set", "set"), "layers/images/test/shard-00000.tar")
    tar.write_bytes(tar.read_bytes()[:1000] + b"!!" + tar.read_bytes()[1002:])
    assert "is altered" in export("--shard-size", 20, dataset="set", fails=True)

    def fill_the_disk(tar):
        raise OSError(errno.ENOSPC, "No space left on device")

    monkeypatch.setattr(open_clip_tars, "end_archive", fill_the_disk)
    with pytest.raises(PrimError, match="No room"):
        api.export_dataset(built / "set", out="out")
    assert contents("out") == before
    assert not Path(".out.building").exists()


def test_open_clip_reads_every_sample_with_the_printed_flags(built, tmp_path, capsys, monkeypatch):
    import open_clip
    from open_clip_train.data import get_wds_dataset
    from open_clip_train.params import parse_args

    # As in the example. The slow test below leaves open_clip as it is.
    monkeypatch.setattr("open_clip_train.data.tarfile_to_samples_nothrow", tarfile_samples)
    command = ["export", built / "set", "--out", tmp_path / "an export", "--shard-size", 70]
    assert main(list(map(str, command))) == 0
    flags = shlex.split(re.search("trainer: (.*)", capsys.readouterr().out)[1])
    args = parse_args([*flags, "--workers", "0", "--batch-size", "1"])
    args.world_size = 1
    model = open_clip.create_model(write_tiny_clip(tmp_path / "clip").removeprefix("clip:"))
    plain = {"tokenizer": lambda text: [text], "model_traits": open_clip.get_model_traits(model)}
    for split in ("train", "val"):
        loader = get_wds_dataset(
            args, lambda image: image.width, split == "train", **plain
        ).dataloader
        media = Dataset(built / "set").media(split)
        expected = sorted(each["text"] for texts in media["texts"].to_pylist() for each in texts)
        assert sorted(batch["text"][0] for batch in loader) == expected
        assert loader.num_samples == len(expected)


def test_the_example_trains_with_open_clips_own_trainer(built, tmp_path):
    example = [sys.executable, ROOT / "examples/with_open_clip.py", built / "set", tmp_path]
    subprocess.run([*example, "--save-frequency", "10"], check=True)
    log = (tmp_path / "run/out.log").read_text()
    losses = list(map(float, re.findall(r"Avg Contrastive_loss: (\S+)", log)))
    # A model that cannot match pictures to captions has ln 32 = 3.47.
    assert len(losses) == 10 and losses[-1] < 3.2
    counts = json.loads((tmp_path / "tars/export.json").read_text())["splits"]
    assert last_scores(tmp_path / "run")["num_samples"] == counts["val"]["samples"]


@pytest.mark.slow
def test_the_unchanged_trainer_runs_with_the_webdataset_that_it_pins(built, tmp_path):
    pinned = ["--quiet", "--no-deps", "--target", tmp_path / "pinned", "webdataset==0.2.86"]
    subprocess.run([sys.executable, "-m", "pip", "install", *pinned], check=True)
    export = api.export_dataset(built / "set", out=tmp_path / "out", shard_size=100)
    model = write_tiny_clip(tmp_path / "clip").removeprefix("clip:")
    flags = ["--train-data", export.tars("train"), "--val-data", export.tars("val")]
    flags += ["--model", model, "--logs", tmp_path, "--name", "run", "--device", "cpu"]
    flags += ["--precision", "fp32", "--workers", "2", "--batch-size", "16", "--epochs", "1"]
    environment = os.environ | {"PYTHONPATH": str(tmp_path / "pinned")}
    subprocess.run(
        [sys.executable, "-m", "open_clip_train.main", *flags], env=environment, check=True
    )
    assert last_scores(tmp_path / "run")["num_samples"] == export.splits["val"].samples

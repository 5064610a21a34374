"""The commands of docs/tuning.md run as they are written, with a tiny model in place of `clip`."""

import csv
import json
import shutil
from pathlib import Path

import pytest

import primprep.cli
import primtrain.cli
from manual import ROOT, calls, shown
from primschema import Dataset
from primschema.hashing import file_sha256


def write_photos(world, folder):
    """The sample's training pictures, with a table of their captions."""
    (annotations,) = world.rglob("captions_train2014.json")
    (pictures,) = world.rglob("train2014")
    shutil.copytree(pictures, folder)
    coco = json.loads(annotations.read_text())
    files = {image["id"]: image["file_name"] for image in coco["images"]}
    rows = [(files[each["image_id"]], each["caption"]) for each in coco["annotations"]]
    with (folder / "captions.csv").open("w", newline="") as table:
        csv.writer(table).writerows([("image", "caption"), *rows])


@pytest.mark.slow
def test_from_a_folder_to_a_tuned_scorer(world, clip, effects, scheduler, capsys):
    write_photos(world, Path("photos"))
    commands = [call for line in shown(ROOT / "docs/tuning.md") for call in calls(line)]
    assert len(commands) <= 5
    for program, *arguments in commands:
        arguments = [clip if word == "clip" else word for word in arguments]
        if program == "primprep":
            status = primprep.cli.main([*arguments, "--scheduler", scheduler])
        else:
            status = primtrain.cli.main(arguments)
        assert status == 0, capsys.readouterr().err
    assert primtrain.Run("runs/tuned").settings["method"] == "negatives"
    assert {"accuracy", "text_to_image_R@1"} <= set(Path("comparison.csv").read_text().split(","))

    effects("vqa", "--scorer", "clip:local-dir:runs/tuned/clip", "--regions", clip)
    scorer = Dataset("out").manifest.models["scorer"]
    assert scorer.weights_sha256 == file_sha256(Path("runs/tuned/clip/open_clip_model.safetensors"))

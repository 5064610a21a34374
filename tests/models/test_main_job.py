"""`primprep effects --task vqa` with its default models, offline once they have been fetched."""

import os
import subprocess
import sys

import numpy as np
import pytest

from primprep.cli import main
from primprep.engine.ledger import Ledger
from primprep.sample import write_sample
from primprep.sources import read_corpus
from primschema import Dataset

pytestmark = pytest.mark.models

COLOURS = {"gray", "red", "blue", "green", "brown", "purple", "cyan", "yellow"}


def offline(*arguments):
    command = [sys.executable, "-m", "primprep", *map(str, arguments)]
    subprocess.run(command, env=os.environ | {"HF_HUB_OFFLINE": "1"}, check=True)


def test_the_top_effect_is_on_an_object_of_a_named_colour(published, tmp_path):
    published("clip"), published("timm")
    assert main(["models", "fetch"]) == 0
    write_sample(tmp_path / "sample", count=120, seed=0, parts=["clevr"])
    source, out = tmp_path / "sample/clevr", tmp_path / "out"
    offline("effects", "--task", "vqa", "--source", source, "--out", out, "--cache", tmp_path / "c")
    assert main(["verify", str(out)]) == 0

    dataset, hits, chances = Dataset(out), [], []
    assert dataset.manifest.settings["scorer"] == "clip:ViT-B-32-quickgelu:openai"
    boxes = {image.id: image.boxes for image in read_corpus(source, Ledger(), kind="vqa").media}
    for item in dataset.items("train").to_pylist():
        named = COLOURS.intersection(item["words"])
        right = [bool(named.intersection(box.names)) for box in boxes[item["media_id"]]]
        if any(right):
            hits.append(right[np.argmax(item["visual_effects"])])
            chances.append(np.mean(right))
    assert len(hits) > 100
    assert np.mean(chances) < 0.5 < 0.85 < np.mean(hits)


@pytest.mark.parametrize(
    "spec", ["clip:ViT-B-16-SigLIP:webli", "clip:hf-hub:google/siglip-base-patch16-224"]
)
def test_a_model_with_a_tokenizer_is_found_offline_after_one_fetch(published, spec):
    published(spec)
    offline("models", "fetch", spec)

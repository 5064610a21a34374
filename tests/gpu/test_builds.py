"""Whole commands, on a cluster of their own. Tiny models do, as test_vision.py has real shapes."""

import numpy as np
import pytest

from pipeline.vision.pictures import cosines
from primprep.cli import main
from primprep.sample import write_sample
from primschema import Dataset
from tiny_clip import write_tiny_clip
from tiny_models import write_tiny_resnet

pytestmark = pytest.mark.gpu


@pytest.mark.parametrize("task", ["vqa", "tvg"])
def test_effects_in_half_precision_are_near_the_cpus(task, device, scheduler, tmp_path):
    part = {"vqa": "clevr", "tvg": "charades"}[task]
    write_sample(tmp_path / "sample", count=24, seed=0, parts=[part])
    usual = ["effects", "--task", task, "--source", tmp_path / "sample"]
    usual += ["--scorer", write_tiny_clip(tmp_path / "clip"), "--cache", tmp_path / "cache"]
    usual += ["--regions", write_tiny_resnet(tmp_path / "resnet")]

    def build(name, *flags):
        assert main(list(map(str, [*usual, "--out", tmp_path / name, *flags]))) == 0
        dataset = Dataset(tmp_path / name)
        items = dataset.items("train").to_pylist()
        similarity = np.concatenate([item["visual_similarity"] for item in items])
        return dataset.manifest, similarity, np.float32(np.vstack(dataset.features_of(items)))

    _, similarity, features = build("cpu", "--device", "cpu", "--scheduler", scheduler)
    # A GPU's default is fp16.
    half = ["--workers", 2] if device == "cuda" else ["--precision", "fp16", "--workers", 1]
    manifest, found_similarity, found_features = build("half", "--device", device, *half)
    assert {manifest.models[role].precision for role in ("scorer", "regions")} == {"fp16"}
    assert 0 < np.abs(found_similarity - similarity).max() < 0.1 * similarity.std()
    assert cosines(found_features, features).min() > 0.999

"""Run the commands that the README shows."""

import json
import subprocess
import sys

import numpy as np
import pytest

import primprep.cli
import primtrain.cli
from corpora import write_flickr
from manual import OUTSIDE_MAKE, README, ROOT, calls, shown
from primprep.sample import write_sample
from primschema import Dataset
from tiny_clip import TINY_CLIP_WIDTH, write_tiny_clip

MAINS = {"primprep": primprep.cli.main, "primtrain": primtrain.cli.main}


def test_the_readmes_commands_run_on_small_stand_ins(
    world, regions, scheduler, tmp_path, monkeypatch
):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("PRIMPREP_CACHE", "cache")
    write_sample(tmp_path / "sample", count=40, seed=0, parts=["clevr", "charades"])
    videos = [video.stem for video in tmp_path.glob("sample/charades/videos/*")]
    clips = np.random.default_rng(0).random((len(videos), 8, TINY_CLIP_WIDTH), np.float32)
    np.savez("clips.npz", **dict(zip(videos, clips, strict=True)))
    stand_ins = {
        "/data/coco": world,
        "/data/flickr30k-entities": write_flickr(tmp_path / "flickr"),
        "/data/CLEVR_v1.0": "sample/clevr",
        "/data/charades-cg": "sample/charades",
    }
    clip = stand_ins["clip"] = write_tiny_clip(tmp_path / "clip")
    # They go before a command's own flags, which win.
    small = {
        "build": ["--source", world, "--regions", regions, "--scheduler", scheduler],
        "effects": ["--scorer", clip, "--scheduler", scheduler],
        "run": ["--epochs", 1, "--episodes", 2, "--width", 32],
    }
    for line in shown(README):
        if line.startswith("make demo"):
            continue  # The slow test runs it.
        for program, command, *given in calls(line):
            flags = small.get(command, []) + ["--regions", regions] * ("vqa" in given)
            arguments = [command, *flags, *(stand_ins.get(word, word) for word in given)]
            assert MAINS[program](list(map(str, arguments))) == 0, line

    for name in ("compcoco", "compflickr", "vqa", "tvg"):
        assert len(Dataset(tmp_path / "shards" / name).items("train"))
    assert (tmp_path / "report.html").exists()
    assert len(list(tmp_path.glob("runs/*/metrics.json"))) == 1


@pytest.mark.slow
@pytest.mark.timeout(1800)
def test_the_first_commands_run_as_written(tmp_path):
    """In a clone with this environment as its .venv. They download two ResNets."""
    subprocess.run(["git", "clone", "--quiet", ROOT, tmp_path], check=True)
    (tmp_path / ".venv").symlink_to(sys.prefix)
    first_block = README.read_text().split("```")[1].splitlines()[1:]
    lines = [line for line in first_block if not line.startswith("make test")]
    script = "\n".join(['make() { command make --old-file .venv/.installed "$@"; }', *lines])
    environment = OUTSIDE_MAKE | {"PRIMPREP_CACHE": str(tmp_path / "cache")}
    subprocess.run(["bash", "-e", "-c", script], cwd=tmp_path, env=environment, check=True)

    def scores(run, split):
        return json.loads(next(tmp_path.glob(f"{run}/metrics.json")).read_text())[split]

    assert scores("runs/*", "test_novel")["accuracy"] > 0.2
    for run, split, metric in [
        ("compositions", "test_seen", "accuracy"),
        ("vqa", "test", "accuracy"),
        ("tvg", "test_trivial", "R1@0.5"),
    ]:
        figures = scores(f"demo/runs/{run}", split)
        assert figures[metric] > figures[f"baseline_{metric}"]

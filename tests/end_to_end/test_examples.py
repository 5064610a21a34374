"""The programs in examples/, and training on a lean install."""

import json
import os
import re
import runpy
import subprocess
import sys
from pathlib import Path

import pytest

from primschema import Dataset
from training.toy import BRIEFLY, draw_episodes, world, write_dataset
from training.toy_effects import SMALL, question_world, video_world

ROOT = Path(__file__).resolve().parents[2]
EXAMPLES = ROOT / "examples"

WITHOUT_OUR_CODE = """
import runpy, sys
sys.modules.update(primschema=None, primprep=None, primtrain=None)
for example in sys.argv[2:]:
    runpy.run_path(example)
"""
LEAN = """
import json, sys
sys.modules.update(dict.fromkeys(
    "primprep dask distributed nltk spacy stanza textblob lemminflect timm open_clip torchvision "
    "av h5py huggingface_hub tokenizers".split()
))
from primtrain.cli import main
sys.exit(max(map(main, json.loads(sys.argv[1]))))
"""


@pytest.fixture
def questions(tmp_path):
    """Enough that the examples learn which shape is meant, whatever their first weights."""
    return write_dataset(tmp_path / "vqa", **question_world(train=240, val=80), task="vqa")


@pytest.fixture
def example(monkeypatch, capsys, questions):
    def run(name):
        monkeypatch.syspath_prepend(EXAMPLES)
        monkeypatch.setattr(sys, "argv", [name, str(questions)])
        runpy.run_path(str(EXAMPLES / name), run_name="__main__")
        return capsys.readouterr().out

    return run


def epoch_losses(printed):
    return list(map(float, re.findall(r"epoch \d+: loss (\S+)", printed)))


def test_three_libraries_read_a_dataset_without_our_code(build, tmp_path):
    build("--shard-size", "25")
    rows = Dataset("shards").items("train")["row_count"].to_pylist()
    programs = [EXAMPLES / f"with_{name}.py" for name in ("webdataset", "pandas", "datasets")]
    printed = subprocess.check_output(
        [sys.executable, "-c", WITHOUT_OUR_CODE, "shards/compcoco", *programs],
        env=os.environ | {"HF_HOME": str(tmp_path / "hf"), "HF_HUB_OFFLINE": "1"},
        text=True,
    )
    assert printed.splitlines() == [f"{len(rows)} items, {sum(rows)} feature rows"] * 3


def test_a_plain_loop_learns_with_effects(example):
    # Naming the scene's commonest colour is right about 0.7 of the time.
    assert float(example("plain_pytorch.py").split()[-1]) > 0.85


@pytest.mark.filterwarnings("ignore")
def test_a_lightning_module_learns_with_effects(example):
    losses = epoch_losses(example("with_lightning.py"))
    assert len(losses) == 10
    assert losses[-1] < 0.8 * losses[0]


@pytest.mark.slow
def test_it_does_so_on_two_processes_too(questions):
    command = [sys.executable, EXAMPLES / "with_lightning.py", questions, "2"]
    environment = os.environ | {"GLOO_SOCKET_IFNAME": "lo", "CUDA_VISIBLE_DEVICES": ""}
    losses = epoch_losses(subprocess.check_output(command, env=environment, text=True))
    assert len(losses) == 10
    assert losses[-1] < 0.8 * losses[0]


def test_every_task_trains_without_the_pipelines_libraries(questions, tmp_path):
    splits = world()
    pairs = write_dataset(tmp_path / "pairs", **splits, episodes=draw_episodes(splits["train"]))
    videos = write_dataset(tmp_path / "tvg", **video_world(), task="tvg")
    commands = [
        ["run", str(dataset), *flags, "--epochs", "1"]
        for dataset, flags in ((pairs, BRIEFLY), (questions, SMALL["vqa"]), (videos, SMALL["tvg"]))
    ]
    commands.append(["compare", "runs/vqa-glt-effects-seed0"])
    subprocess.run([sys.executable, "-c", LEAN, json.dumps(commands)], cwd=tmp_path, check=True)
    assert len(list(tmp_path.glob("runs/*/metrics.json"))) == 3

"""Two ranks with two workers each, over three uneven shards, killed and resumed."""

import json
import os
import subprocess
import sys
from pathlib import Path

import pytest

from primschema import Dataset
from servers import free_ports, running
from training.toy import read, weights, write_dataset
from training.toy_effects import SMALL, question_world

pytestmark = pytest.mark.slow


@pytest.fixture
def root(tmp_path):
    root = write_dataset(tmp_path / "set", **question_world(), task="vqa", images_per_shard=17)
    assert [shard.items for shard in Dataset(root).manifest.splits["train"].shards] == [42, 43, 15]
    return root


@pytest.fixture
def torchrun(tmp_path):
    def run(script, *arguments, kill_at=-1):
        command = [
            *(sys.executable, "-m", "torch.distributed.run", "--nproc-per-node=2"),
            *("--master-addr=127.0.0.1", f"--master-port={free_ports(1)[0]}", script, *arguments),
        ]
        changes = {"GLOO_SOCKET_IFNAME": "lo", "KILL_AT_STEP": str(kill_at), "TMPDIR": tmp_path}
        options = {"env": os.environ | changes, "stderr": subprocess.PIPE, "text": True}
        with running(command, **options) as process:
            printed = process.communicate(timeout=500)[1]
        assert "SIGKILL" in printed if kill_at >= 0 else process.returncode == 0, printed
        return printed

    return run


def test_a_killed_loop_sees_every_item_once(torchrun, root, tmp_path):
    script = Path(__file__).with_name("own_loop.py")
    torchrun(script, root, tmp_path, kill_at=5)
    assert len(read(tmp_path, "steps.json")) == 5
    torchrun(script, root, tmp_path)
    steps = read(tmp_path, "steps.json")
    assert len(steps) == 26 and all(map(all, steps))
    epochs = [
        [item for step in steps[first : first + 13] for part in step for item in part]
        for first in (0, 13)
    ]
    stored = sorted(Dataset(root).items("train")["item_id"].to_pylist())
    assert sorted(epochs[0]) == sorted(epochs[1]) == stored
    assert epochs[0] != epochs[1]


def test_a_killed_run_resumes_to_the_unbroken_run(torchrun, root, tmp_path):
    script = Path(__file__).parents[2] / "loop/run_commands.py"
    flags = [*SMALL["vqa"], "--epochs=2", "--stream", "--shuffle-buffer=10", "--workers=2"]
    killed, whole = (
        ["run", str(root), *flags, "--snapshot-seconds=0", "--out", str(tmp_path / name)]
        for name in ("killed", "whole")
    )
    torchrun(script, json.dumps([killed]), kill_at=3)
    printed = torchrun(script, json.dumps([killed, whole]))
    assert "Resuming effects after step" in printed and "statuses [0, 0]" in printed
    assert weights(tmp_path / "killed") == weights(tmp_path / "whole")

"""Real processes under torchrun."""

import json
import os
import socket
import subprocess
import sys
from pathlib import Path

import pytest
import torch
from safetensors.torch import load_file

from training.toy import TINY_MODEL, methods, read, weights, world, write_dataset
from training.toy_effects import SMALL

# AdamW magnifies the rounding in a gradient that is nothing else, up to its learning rate.
GENTLY = ("--epochs", "1", "--learning-rate", "0.001")


def torchrun(ranks, *commands, **environment):
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    return subprocess.run(
        [
            *(sys.executable, "-m", "torch.distributed.run", f"--nproc-per-node={ranks}"),
            *("--master-addr=127.0.0.1", f"--master-port={port}"),
            Path(__file__).with_name("run_commands.py"),
            json.dumps([list(map(str, command)) for command in commands]),
        ],
        env=os.environ | {"GLOO_SOCKET_IFNAME": "lo", **environment},
        capture_output=True,
        text=True,
        timeout=500,
    )


def losses(run):
    lines = map(json.loads, (run / "log.jsonl").read_text().splitlines())
    return [line["loss"] for line in lines]


def assert_alike(first, second):
    """The same batches, summed in another order."""
    assert losses(first) == pytest.approx(losses(second), rel=1e-4)
    ours, theirs = (
        torch.cat([tensor.flatten() for tensor in load_file(run / "model.safetensors").values()])
        for run in (first, second)
    )
    assert ((ours - theirs).abs() < 1e-6).float().mean() > 0.97


def test_every_method_on_two_ranks_is_as_on_one(primtrain, datasets, toy_run, tmp_path):
    # Three episodes a step leave the ranks unequal shares, and one leaves a rank none.
    commands = {
        method: (datasets["compositions"], "--init", toy_run, "--method", method, "--device=cpu")
        + (("--meta-batch-size", size) if method != "pretrain" else (*GENTLY, "--dropout=0"))
        for method, size in zip(methods("compositions"), (0, 3, 1, 3, 3), strict=True)
    } | {
        f"{task}-{method}": (datasets[task], "--method", method, *flags, *GENTLY, "--dropout=0")
        for task, flags in SMALL.items()
        for method in methods(task)
    }
    shared = [("run", *flags, "--out", tmp_path / name) for name, flags in commands.items()]
    refused = ("run", datasets["vqa"], "--out", datasets["vqa"] / "run")
    result = torchrun(2, *shared, refused, ("eval", toy_run, "--json"))
    assert result.stderr.count(f"statuses {[0] * len(shared) + [1, 0]}") == 2, result.stderr
    assert result.stderr.count("The run is in") == len(shared)
    assert result.stdout.endswith((toy_run / "metrics.json").read_text())
    assert result.stdout.count('"pretrained_val"') == 1

    for name, flags in commands.items():
        primtrain("run", *flags, "--out", tmp_path / "alone" / name)
        assert_alike(tmp_path / name, tmp_path / "alone" / name)
        assert read(tmp_path / name, "run.json")["environment"]["ranks"] == 2


@pytest.mark.slow
def test_a_killed_run_resumes_on_as_many_ranks_or_on_others(primtrain, tmp_path):
    one_shard = write_dataset(tmp_path / "data", **world(), images_per_shard=1000)

    def command(name, *flags):
        common = (*TINY_MODEL, "--epochs=3", "--snapshot-seconds=0", "--workers=1")
        return ("run", one_shard, *common, "--out", tmp_path / name, *flags)

    for killed in (command("same"), command("other", "--dropout=0")):
        assert torchrun(2, killed, KILL_AT_STEP="13").returncode != 0
    result = torchrun(2, command("same"), command("whole"))
    assert "Resuming pretrain after step 1" in result.stderr
    assert weights(tmp_path / "same") == weights(tmp_path / "whole")

    result = torchrun(3, command("other", "--dropout=0"))
    assert "Resuming pretrain after step 1" in result.stderr
    primtrain(*command("alone", "--dropout=0"))
    assert_alike(tmp_path / "other", tmp_path / "alone")

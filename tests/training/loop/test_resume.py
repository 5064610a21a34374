"""An interrupted run goes on to the weights of an unbroken one."""

import json
import os
import shutil
import signal
import subprocess
import sys
from itertools import count
from pathlib import Path

import pytest
import torch

from primtrain.cli import main
from primtrain.loop.trainer import Trainer
from training.toy import BRIEFLY, read, weights
from training.toy_effects import SMALL

FLAGS = {
    "compositions": (*BRIEFLY, "--meta-epochs", "2"),
    "vqa": (*SMALL["vqa"], "--epochs", "3", "--dropout", "0.2"),
    "tvg": (*SMALL["tvg"], "--epochs", "4", "--dropout", "0.2"),
}


@pytest.fixture
def interrupted(monkeypatch):
    """Run a command, with Ctrl-C before a given step."""

    def run(step, *arguments):
        steps, take_step = count(1), Trainer._train_step

        def stop_in_time(*arguments):
            if next(steps) == step:
                raise KeyboardInterrupt
            take_step(*arguments)

        with monkeypatch.context() as patch:
            patch.setattr(Trainer, "_train_step", stop_in_time)
            assert main(list(map(str, arguments))) == 130

    return run


def curves(run):
    lines = map(json.loads, (run / "log.jsonl").read_text().splitlines())
    return [line | {"seconds": 0} for line in lines]


@pytest.mark.parametrize(
    ("task", "stops", "seconds"),
    [
        # Mid-epoch, at an epoch's end, between the stages, and within the second.
        ("compositions", [4, 7, 10, 2], 0),
        ("vqa", [10], 0),
        # The steps after the last snapshot, and their line in the log, are taken again.
        ("tvg", [23], 300),
    ],
)
def test_a_resumed_run_is_the_unbroken_run(
    primtrain, interrupted, datasets, tmp_path, task, stops, seconds
):
    whole, broken = tmp_path / "whole", tmp_path / "broken"
    command = ("run", datasets[task], *FLAGS[task], "--snapshot-seconds", seconds, "--out")
    primtrain(*command, whole)
    for step in stops:
        interrupted(step, *command, broken)
    primtrain("predict", broken)
    assert "Resuming" in primtrain(*command, broken).err
    assert not (broken / "predictions.jsonl").exists()
    assert weights(broken) == weights(whole)
    assert curves(broken) == curves(whole)
    for name in ("metrics.json", "run.json"):
        assert read(broken, name) == read(whole, name)
    assert not (broken / "resume.safetensors").exists()


def test_a_run_killed_outright_resumes_to_the_unbroken_run(primtrain, toy_dataset, tmp_path):
    whole, killed = tmp_path / "whole", tmp_path / "killed"
    command = ["run", str(toy_dataset), *FLAGS["compositions"], "--snapshot-seconds=0", "--out"]
    script = Path(__file__).with_name("run_commands.py")
    child = subprocess.run(
        [sys.executable, script, json.dumps([[*command, str(killed)]])],
        # The number of threads can change the last bits of a sum.
        env=os.environ | {"KILL_AT_STEP": "13", "OMP_NUM_THREADS": str(torch.get_num_threads())},
        capture_output=True,
        text=True,
    )
    assert child.returncode == -signal.SIGKILL, child.stderr
    assert not (killed / "metrics.json").exists()

    assert "Resuming pretrain after step 13" in primtrain(*command, killed).err
    primtrain(*command, whole)
    assert weights(killed) == weights(whole)
    assert read(killed, "metrics.json") == read(whole, "metrics.json")
    assert curves(killed) == curves(whole)


def test_a_run_that_the_first_release_left_unfinished_resumes(primtrain, tmp_path):
    """The folder stands for users' runs. If this fails, mend the code and leave the folder."""
    format_1 = Path(__file__).parents[1] / "format1"
    run, whole = shutil.copytree(format_1 / "unfinished-run", tmp_path / "run"), tmp_path / "whole"
    flags = ("--width=2", "--word-dim=2", "--depth=1", "--clips=4", "--anchors=4", "--epochs=4")
    command = ("run", format_1 / "tvg", *flags, "--device=cpu", "--out")
    assert "Resuming effects after step 2" in primtrain(*command, run).err
    primtrain(*command, whole, "--method=effects")
    resumed, unbroken = ([line["loss"] for line in curves(each)] for each in (run, whole))
    assert resumed == pytest.approx(unbroken, rel=1e-4)


def test_a_run_on_compositions_resumes_with_the_first_releases_defaults(
    primtrain, interrupted, toy_dataset, tmp_path
):
    command = ("run", toy_dataset, *BRIEFLY, "--method", "pretrain", "--out", tmp_path)
    then = ("--depth=2", "--neighbours=0", "--learning-rate=0.001")
    interrupted(12, *command, *then, "--no-correction")
    record = read(tmp_path, "run.json")
    for added in ("neighbours", "text_encoder", "correction"):
        record["settings"].pop(added, None)
    (tmp_path / "run.json").write_text(json.dumps(record))
    assert "Resuming pretrain after step 9" in primtrain(*command).err


def test_the_same_command_finds_its_unfinished_run(
    primtrain, interrupted, datasets, tmp_path, monkeypatch
):
    monkeypatch.chdir(tmp_path)
    command = ("run", datasets["tvg"], *FLAGS["tvg"], "--epochs", "2")
    interrupted(8, *command)
    assert "seed0-2." in primtrain(*command, "--epochs", "1").err
    assert "Resuming effects after step 6" in primtrain(*command).err
    assert len(list(tmp_path.glob("runs/*/metrics.json"))) == 2


def test_progress_is_given_up_only_on_request(primtrain, refusal, interrupted, datasets, tmp_path):
    command = ("run", datasets["tvg"], *FLAGS["tvg"], "--epochs", "2", "--out", tmp_path)
    interrupted(8, *command)
    assert "an unfinished run that differs in seed" in refusal(*command, "--seed", "1")
    (tmp_path / "resume.safetensors").write_bytes(b"cut")
    assert "resume.safetensors is damaged" in refusal(*command)
    assert "Resuming" not in primtrain(*command, "--overwrite").err

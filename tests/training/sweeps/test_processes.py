"""A sweep's worker processes: they run side by side, survive a crash, and end with the sweep."""

import json
import os
import signal
import subprocess
import sys
import time

import psutil
import pytest

from primschema import PrimError
from primtrain.sweeps.pool import run_jobs

STALLED = """
import os, signal, subprocess, sys, time
from pathlib import Path
from primtrain.sweeps.pool import run_jobs

def stall(device):
    loader = subprocess.Popen([sys.executable, "-c", "import time; time.sleep(600)"])
    Path(f"{os.getpid()}-{loader.pid}.pids").touch()
    time.sleep(600)

# A shell's background jobs inherit an ignored SIGINT.
signal.signal(signal.SIGINT, signal.default_int_handler)
run_jobs(dict.fromkeys("abc", stall), ["cpu", "cpu"], 1, print)
"""
SCRIPT = """
import json, sys
import primtrain
from torch import nn

class Guess(nn.Module):
    def __init__(self, config):
        super().__init__()
        self.words = nn.EmbeddingBag(config.vocabulary_size, len(config.answers))
        self.fails = config.width == 2

    def forward(self, words, *others):
        assert not self.fails, "too narrow"
        return self.words(words)

for attempt in range(2):
    sweep = primtrain.sweep(
        sys.argv[1], model=Guess, method="baseline", vary={"width": [2, 4]}, epochs=1, jobs=1,
        workers=1, device="cpu", out="sweep",
    )
print(json.dumps([list(sweep.runs), sweep.failures]))
"""


def wait_for(condition, seconds=120):
    deadline = time.monotonic() + seconds
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.05)


def is_running(pid):
    try:
        return psutil.Process(pid).status() != psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return False


def test_a_failure_or_a_crash_costs_one_job(capsys):
    def refuse(device):
        raise PrimError("Too wide.")

    jobs = {
        "refused": refuse,
        "bug": lambda device: 1 / 0,
        "exit": lambda device: os._exit(3),
        "killed": lambda device: os.kill(os.getpid(), signal.SIGKILL),
        "fine": lambda device: print(f"on {device}", end=""),
    }
    errors = {}
    run_jobs(jobs, ["cuda:1"], 1, errors.__setitem__)
    assert errors["refused"] == "Too wide." and errors["bug"].startswith("ZeroDivisionError")
    assert "exit code 3" in errors["exit"] and "memory" in errors["killed"]
    assert errors["fine"] is None and "fine: on cuda:1" in capsys.readouterr().err


@pytest.mark.parametrize("ending", [signal.SIGINT, signal.SIGKILL])
def test_no_process_outlives_the_sweep(tmp_path, ending):
    with subprocess.Popen([sys.executable, "-c", STALLED], cwd=tmp_path) as sweep:
        try:
            wait_for(lambda: len(list(tmp_path.glob("*.pids"))) == 2)
            sweep.send_signal(ending)
            sweep.wait(60)
        finally:
            sweep.kill()
    pids = [int(pid) for file in tmp_path.glob("*.pids") for pid in file.stem.split("-")]
    assert len(pids) == 4
    wait_for(lambda: not any(map(is_running, pids)), 30)


@pytest.mark.slow
def test_a_script_with_its_own_model_needs_no_main_guard(datasets, tmp_path):
    (tmp_path / "script.py").write_text(SCRIPT)
    command = [sys.executable, "script.py", datasets["vqa"]]
    done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, check=False)
    assert done.returncode == 0, done.stderr
    assert json.loads(done.stdout) == [["width=4"], {"width=2-seed0": "AssertionError: too narrow"}]
    assert done.stderr.count("width=4-seed0 has finished") == 1

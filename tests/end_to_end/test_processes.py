"""The command as a real process, with a cluster of its own."""

import json
import os
import signal
import subprocess
import sys
import time

import psutil
import pytest


@pytest.fixture
def start(world, regions, tmp_path):
    started = []

    def start(name, workers):
        flags = ["--out", tmp_path / name, "--cache", tmp_path / f"{name}-cache", "--json"]
        flags += ["--source", world, "--regions", regions, "--workers", str(workers)]
        process = subprocess.Popen(
            [sys.executable, "-m", "primprep", "build", "compcoco", *flags],
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            text=True,
            start_new_session=True,
            # A shell's background jobs inherit an ignored SIGINT.
            preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
        )
        started.append(process)
        return process

    yield start
    for process in started:
        process.kill()


def descendants_once_regions_begin(process, cache):
    while not any(cache.glob("regions/*/recipe.json")):
        assert process.poll() is None, process.stderr.read()
        time.sleep(0.02)
    return psutil.Process(process.pid).children(recursive=True)


def assert_all_end(processes):
    _, alive = psutil.wait_procs(processes, timeout=20)
    assert [process for process in alive if process.status() != psutil.STATUS_ZOMBIE] == []


def test_a_killed_build_resumes_to_the_same_bytes_on_other_workers(start, tmp_path):
    unbroken = start("unbroken", workers=1)
    stages = json.loads(unbroken.communicate()[0])["stages"]
    assert [stage["model_loads"] for stage in stages] == [0, 1, 1, 0]

    killed = start("killed", workers=2)
    workers = descendants_once_regions_begin(killed, tmp_path / "killed-cache")
    killed.kill()
    assert_all_end(workers)
    assert not (tmp_path / "killed").exists()

    stages = json.loads(start("killed", workers=2).communicate()[0])["stages"]
    assert [stage["computed_partitions"] for stage in stages[:2]] == [0, 0]
    manifests = [(tmp_path / name / "manifest.json").read_text() for name in ("unbroken", "killed")]
    assert manifests[0] == manifests[1]


def test_ctrl_c_leaves_no_process_and_no_traceback(start, tmp_path):
    process = start("out", workers=2)
    workers = descendants_once_regions_begin(process, tmp_path / "out-cache")
    os.killpg(process.pid, signal.SIGINT)
    _, printed = process.communicate()
    assert process.returncode == 130
    assert "Traceback" not in printed
    assert_all_end(workers)
    assert not any(tmp_path.glob("*.building"))


@pytest.mark.parametrize("program", ["primprep", "primtrain"])
def test_help_imports_nothing_heavy(program):
    command = [sys.executable, "-X", "importtime", "-m", program, "--help"]
    timings = subprocess.run(command, capture_output=True, text=True, check=True).stderr
    imported = {line.rpartition("|")[2].strip() for line in timings.splitlines()}
    assert f"{program}.cli" in imported
    assert not imported & {"torch", "distributed", "PIL"}

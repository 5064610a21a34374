"""Builds and workers that are killed or interrupted, as real processes."""

import os
import random
import shutil
import signal
import subprocess
import sys
import time

import pytest

from faults.outcomes import all_end, content, failure, leftovers, reach, stages
from http_server import serving
from primprep.engine.cache_upkeep import prune_cache
from schemas.small_datasets import write_many
from servers import members, wait_until

SHARDS = ".out.building/*/train/*.tar"
# What a build writes first in each of its phases.
PHASES = [
    ".out.building",
    "cache/parse/*/recipe.json",
    "cache/regions/*/*.arrow",
    SHARDS,
    ".out.building/*/rejects.parquet",
    ".out.building/*/manifest.json",
]


def workers(process):
    return [member for member in members(process) if "spawn_main" in " ".join(member.cmdline())]


@pytest.mark.slow
@pytest.mark.timeout(1800)
def test_builds_killed_at_random_moments_lose_nothing(start, unbroken, regions, tmp_path):
    old, new = content(unbroken()), content(unbroken("--regions", regions))
    shutil.copytree(unbroken(), tmp_path / "out")
    moments, finished = random.Random(0), set()
    for phase in PHASES:
        # Each build is to find what the last one left, and this must wait for its own.
        stale = set(tmp_path.glob(".out.building/*"))
        process = start("--regions", regions, "--workers", moments.choice([1, 2]))
        wait_until(lambda: not any(map(os.path.exists, stale)))  # noqa: B023
        reach(process, tmp_path, phase)
        time.sleep(moments.uniform(0, 0.2))
        process.kill()
        all_end(process)
        assert content(tmp_path / "out") in (old, new)
        entries = {(path, path.stat().st_ino) for path in tmp_path.glob("cache/*/*/*.arrow")}
        assert finished <= entries
        finished = entries

    reports = stages(start("--regions", regions))
    assert reports["regions"]["computed_partitions"] == 0
    assert content(tmp_path / "out") == new
    assert leftovers(tmp_path) == []


def test_a_killed_build_leaves_no_process_and_resumes_on_other_workers(start, unbroken, tmp_path):
    process = start("--shard-size", 1)
    reach(process, tmp_path, SHARDS)
    assert workers(process)
    process.kill()
    all_end(process)
    assert not (tmp_path / "out").exists()

    assert stages(start("--workers", 2))["parse"]["computed_partitions"] == 0
    assert content(tmp_path / "out") == content(unbroken())
    assert leftovers(tmp_path) == []


@pytest.mark.slow
def test_a_build_outlives_its_workers(start, unbroken, regions, tmp_path):
    process = start("--regions", regions)
    for phase in ("cache/regions/*/*.arrow", SHARDS):
        reach(process, tmp_path, phase)
        (worker,) = workers(process)
        worker.kill()
    stages(process)
    assert content(tmp_path / "out") == content(unbroken("--regions", regions))


@pytest.mark.parametrize("phase", ["workers start", pytest.param(SHARDS, marks=pytest.mark.slow)])
def test_ctrl_c_leaves_no_process_and_the_old_dataset(start, unbroken, tmp_path, phase):
    shutil.copytree(unbroken(), tmp_path / "out")
    process = start("--workers", 2, "--shard-size", 1)
    if phase == SHARDS:
        reach(process, tmp_path, SHARDS)
    else:
        wait_until(lambda: workers(process))
        time.sleep(0.2)
    os.killpg(process.pid, signal.SIGINT)
    assert failure(process, status=130) == "primprep: interrupted"
    all_end(process)
    assert content(tmp_path / "out") == content(unbroken())
    assert not (tmp_path / ".out.building").exists()


def test_ctrl_c_ends_a_build_whose_worker_is_frozen(start, tmp_path):
    process = start("--shard-size", 1)
    reach(process, tmp_path, SHARDS)
    (worker,) = workers(process)
    worker.suspend()
    process.send_signal(signal.SIGINT)
    _, printed = process.communicate(timeout=60)
    assert process.returncode == 130 and printed.count("primprep: interrupted") == 1
    all_end(process)


def test_ctrl_c_ends_a_command_whose_server_is_stalled(spawn, tmp_path):
    write_many(tmp_path / "set")
    with serving(tmp_path) as server:
        server.fault = lambda path, wanted, _: (
            (wanted not in (None, "bytes=0-0") and "stall") or None
        )
        process = spawn(
            [sys.executable, "-m", "primprep", "verify", server.url],
            stderr=subprocess.PIPE,
            text=True,
            preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
        )
        wait_until(lambda: any(server.fault(*request, 0) for request in list(server.asked)))
        process.send_signal(signal.SIGINT)
        assert failure(process, status=130) == "primprep: interrupted"
        assert max(server.asked.values()) == 1  # It did not stay to try again.


@pytest.mark.slow
def test_a_second_build_into_one_folder_is_refused(start, unbroken, tmp_path):
    first = start()
    reach(first, tmp_path, ".out.building/*")
    first.send_signal(signal.SIGSTOP)
    assert "Another build is writing" in failure(start("--seed", 1))
    first.send_signal(signal.SIGCONT)
    stages(first)
    assert content(tmp_path / "out") == content(unbroken())


@pytest.mark.slow
def test_two_builds_share_a_cache_while_it_is_pruned(start, unbroken, tmp_path):
    builds = {name: start("--out", name) for name in ("one", "two")}
    reach(builds["one"], tmp_path, "cache/parse/*/recipe.json")
    while any(build.poll() is None for build in builds.values()):
        prune_cache(tmp_path / "cache", older_than_days=None, stage=None, dry_run=False)
        time.sleep(0.05)
    for name, build in builds.items():
        stages(build)
        assert content(tmp_path / name) == content(unbroken())

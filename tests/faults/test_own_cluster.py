"""Builds on a `dask scheduler` and `dask worker` that were started apart from the command."""

import os
import shutil
import signal
import subprocess
import sys
from pathlib import Path

import pytest

import primprep
from faults.outcomes import content, failure, reach, stages
from primprep.cli import main
from primprep.engine.cluster import Cluster
from primprep.sample import write_sample
from primschema import PrimError
from servers import accepts, free_ports, listening_hosts, wait_until
from tiny_clip import write_tiny_clip

pytestmark = pytest.mark.slow

DASK = [sys.executable, "-m", "dask"]
LOOPBACK = ["--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0"]
SHARDS = ".out.building/*/train/*.tar"


class OwnCluster:
    """All of it runs in another folder than the command, and the scheduler has no primprep."""

    def __init__(self, spawn, folder):
        self._spawn, self._folder = spawn, folder
        self.without_primprep = folder / "bare"
        (self.without_primprep / "primprep").mkdir(parents=True)
        (self.without_primprep / "primprep/__init__.py").write_text(
            "raise ModuleNotFoundError(\"No module named 'primprep'\")"
        )
        (port,) = free_ports(1)
        self.address = f"tcp://127.0.0.1:{port}"
        self.scheduler = self._start([*DASK, "scheduler", "--port", port], self.without_primprep)
        wait_until(lambda: accepts(port))

    def add_worker(self, *flags, code=None, prefix=()):
        usual = ["--nthreads", 1, "--memory-limit", 0, "--local-directory", self._folder]
        return self._start([*prefix, *DASK, "worker", self.address, *usual, *flags], code)

    def _start(self, command, code):
        path = os.pathsep.join(map(str, filter(None, [code, os.environ.get("PYTHONPATH")])))
        with (self._folder / "log").open("a") as log:
            return self._spawn(
                [*command, *LOOPBACK],
                cwd=self._folder,
                env=os.environ | {"PYTHONPATH": path},
                stdout=log,
                stderr=subprocess.STDOUT,
            )


@pytest.fixture
def cluster(spawn, tmp_path_factory):
    return OwnCluster(spawn, tmp_path_factory.mktemp("cluster"))


def test_the_dataset_is_that_of_a_local_build(cluster, start, unbroken, world, regions, tmp_path):
    workers = [cluster.add_worker("--nthreads", 3), cluster.add_worker()]
    weights = os.path.relpath(regions.removeprefix("timm:local-dir:"), tmp_path)
    relative = ["--source", os.path.relpath(world, tmp_path), "--regions"]
    reports = stages(start("--scheduler", cluster.address, *relative, f"timm:local-dir:{weights}"))
    assert (
        reports["regions"]["model_loads"]
        <= len(workers)
        < reports["regions"]["computed_partitions"]
    )
    assert content(tmp_path / "out") == content(unbroken("--regions", regions))
    for process in (cluster.scheduler, *workers):
        assert listening_hosts(process) == {"127.0.0.1"}


def test_effects_take_relative_paths_too(cluster, regions, tmp_path, monkeypatch):
    cluster.add_worker("--nthreads", 2)
    monkeypatch.chdir(tmp_path)
    write_sample(Path("source"), count=16, seed=0, parts=["clevr", "charades"])
    flags = ["--source", "source", "--regions", regions, "--scorer", write_tiny_clip(Path("clip"))]
    for task in ("vqa", "tvg"):
        # Not on the `scheduler` fixture, whose torch has several threads and so rounds differently.
        for name, workers in (("near", []), ("far", ["--scheduler", cluster.address])):
            places = ["--out", name, "--cache", f"{name}-cache", *workers]
            assert main(["effects", "--task", task, *flags, *places]) == 0
        assert content("near") == content("far")


def test_a_build_waits_while_its_only_worker_is_replaced(cluster, start, unbroken, tmp_path):
    worker = cluster.add_worker()
    process = start("--scheduler", cluster.address, "--shard-size", 1)
    reach(process, tmp_path, SHARDS)
    os.killpg(worker.pid, signal.SIGKILL)
    while "Waiting for a worker" not in (line := process.stderr.readline()):
        assert line
    cluster.add_worker()
    stages(process)
    assert content(tmp_path / "out") == content(unbroken("--shard-size", 1))


def test_a_lost_scheduler_is_named_and_nothing_is_lost(cluster, start, unbroken, tmp_path):
    worker = cluster.add_worker()
    process = start("--scheduler", cluster.address, "--shard-size", 1)
    reach(process, tmp_path, SHARDS)
    cluster.scheduler.kill()
    assert f"Lost the Dask scheduler at {cluster.address}" in failure(process)
    os.killpg(worker.pid, signal.SIGKILL)
    assert "No Dask scheduler answers" in failure(start("--scheduler", cluster.address))
    assert stages(start())["parse"]["computed_partitions"] == 0
    assert content(tmp_path / "out") == content(unbroken())


def test_a_frozen_scheduler_is_named(cluster, monkeypatch):
    monkeypatch.setattr("primprep.engine.cluster._ANSWER_SECONDS", 1)
    with Cluster(scheduler=cluster.address) as joined:
        assert joined.client.status == "running"
        cluster.scheduler.send_signal(signal.SIGSTOP)
        with pytest.raises(PrimError, match="has not answered for 1 s"):
            list(joined.map(abs, [(1,)]))
        cluster.scheduler.send_signal(signal.SIGCONT)


def test_a_worker_without_primprep_is_named(cluster, start):
    cluster.add_worker(code=cluster.without_primprep)
    message = failure(start("--scheduler", cluster.address))
    assert "A worker cannot run primprep (No module named 'primprep')" in message


def test_a_worker_with_other_code_never_writes_to_the_cache(cluster, start, tmp_path):
    other = shutil.copytree(Path(primprep.__file__).parent, tmp_path / "other/primprep")
    with (other / "stages/parse.py").open("a") as file:
        file.write("# Changed since.\n")
    cluster.add_worker(code=other.parent)
    assert "has primprep code" in failure(start("--scheduler", cluster.address))
    assert not any(tmp_path.glob("cache/*/*/*.arrow"))


@pytest.mark.parametrize("flag", ["--cache", "--out", "--source"])
def test_a_place_that_workers_cannot_see_is_named(
    cluster, start, own_mounts, world, regions, tmp_path, flag
):
    (private := tmp_path / "private").mkdir()
    flags = ["--scheduler", cluster.address, flag, private / "place"]
    if flag == "--source":
        shutil.copytree(world, private / "place")
        flags += ["--regions", regions]
    hide = 'mount -t tmpfs tmpfs "$0" && exec "$@"'
    cluster.add_worker(prefix=[*own_mounts, "sh", "-c", hide, private])
    message = failure(start(*flags))
    assert f"cannot see {private}" in message and "shared file system" in message
    assert not (private / "place/manifest.json").exists()

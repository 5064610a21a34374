import os
import signal
import threading
import time

import psutil
import pytest

from primprep.engine.cluster import Cluster
from primprep.engine.local_cluster import SHARED_GPU, worker_specs
from primschema import PrimError
from servers import wait_until


def listeners():
    processes = [psutil.Process(), *psutil.Process().children(recursive=True)]
    connections = (c for process in processes for c in process.net_connections("tcp"))
    return {c.laddr for c in connections if c.status == psutil.CONN_LISTEN}


def test_a_local_cluster_listens_on_loopback_survives_a_death_and_stops(tmp_path):
    def die_once(marker):
        if not marker.exists():
            marker.touch()
            os.kill(os.getpid(), signal.SIGKILL)
        return "done"

    before = listeners()
    with Cluster(workers=2) as cluster:
        assert list(cluster.map(die_once, [(tmp_path / "died",)])) == [(0, "done")]
        cluster.client.wait_for_workers(2)
        workers = set(cluster.client.run(os.getpid).values())
        opened = listeners() - before
    assert len(workers - {os.getpid()}) == 2
    assert len(opened) >= 6
    assert {address.ip for address in opened} == {"127.0.0.1"}
    assert not any(map(psutil.pid_exists, workers))


@pytest.mark.slow
def test_a_call_that_kills_every_worker_is_given_up():
    with Cluster(workers=1) as cluster, pytest.raises(PrimError, match="died repeatedly"):
        list(cluster.map(signal.raise_signal, [(signal.SIGKILL,)]))


def test_work_that_no_worker_can_take_does_not_wait_for_ever(scheduler, monkeypatch):
    monkeypatch.setattr("primprep.engine.cluster._POLL_SECONDS", 0.01)
    monkeypatch.setattr("primprep.engine.cluster._WORKER_WAIT_SECONDS", 0)
    with (
        Cluster(scheduler=scheduler) as cluster,
        pytest.raises(PrimError, match="no worker with a GPU has been running"),
    ):
        list(cluster.map(abs, [(1,)], gpu=True))


def test_a_local_cluster_with_no_workers_left_says_so(monkeypatch):
    monkeypatch.setattr("primprep.engine.cluster._POLL_SECONDS", 0.01)
    monkeypatch.setattr("primprep.engine.cluster._RESTART_SECONDS", 0)
    with pytest.raises(PrimError, match="No workers are left"), Cluster(workers=1) as cluster:
        cluster.client.cluster.scale(0)
        wait_until(lambda: not cluster.client.nthreads())
        list(cluster.map(abs, [(1,)]))


def test_calls_are_taken_only_as_workers_come_free(scheduler):
    taken = []

    def calls():
        for number in range(40):
            taken.append(number)
            yield (-number,)

    with Cluster(scheduler=scheduler) as cluster:
        for finished, (position, result) in enumerate(cluster.map(abs, calls()), start=1):
            assert result == position
            assert len(taken) - finished <= 4
    assert finished == 40


def test_inline_work_starts_no_cluster_but_uses_a_given_one(scheduler):
    with Cluster() as cluster:
        assert list(cluster.map(threading.get_ident, [()], run_inline=True)) == [
            (0, threading.get_ident())
        ]
        assert "client" not in vars(cluster)
    with Cluster(scheduler=scheduler) as cluster:
        ((_, thread),) = cluster.map(threading.get_ident, [()], run_inline=True)
        assert thread != threading.get_ident()


def test_each_gpu_has_one_owner_and_three_more_workers(monkeypatch):
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "5,2")
    options = [spec["options"] for spec in worker_specs(9, 2, "scratch").values()]
    assert [option["env"]["CUDA_VISIBLE_DEVICES"] for option in options] == ["5", "2"] * 4 + [""]
    resources = [set(option["resources"]) for option in options]
    assert resources == [{"GPU", SHARED_GPU}] * 2 + [{SHARED_GPU}] * 6 + [set()]


def test_gpu_work_goes_to_the_gpus_owner_unless_it_can_share(monkeypatch, tmp_path):
    def meet():
        (tmp_path / str(os.getpid())).touch()
        while len(list(tmp_path.iterdir())) < 2:
            time.sleep(0.01)
        return os.environ["CUDA_VISIBLE_DEVICES"]

    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "7")
    monkeypatch.setattr("torch.cuda.device_count", lambda: 1)
    with Cluster(workers=2, device="auto") as cluster:
        cluster.client.wait_for_workers(2)
        assert len({pid for _, pid in cluster.map(os.getpid, [()] * 12, gpu=True)}) == 1
        seen = cluster.map(meet, [()] * 4, gpu=True, share_gpu=True)
        assert {devices for _, devices in seen} == {"7"}


def test_cuda_is_never_swapped_for_the_cpu(scheduler):
    with (
        Cluster(scheduler=scheduler, device="cuda") as cluster,
        pytest.raises(PrimError, match="--resources GPU=1"),
    ):
        _ = cluster.gpu_count

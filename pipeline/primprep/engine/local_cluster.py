"""A Dask cluster of processes on this machine, which listens only on loopback."""

import asyncio
import ctypes
import logging
import os
import signal
import sys
import tempfile
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor, wait
from contextlib import ExitStack, contextmanager
from functools import partial
from importlib.machinery import ModuleSpec
from multiprocessing import active_children, resource_tracker
from pathlib import Path
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from distributed import Client, SpecCluster

MAX_DEFAULT_WORKERS = 16
SHARED_GPU = "shared GPU"
"""The Dask resource of every local worker that can see a GPU. Only one of them has "GPU"."""
_WORKERS_PER_GPU = 4
_BYTES_PER_DEFAULT_WORKER = 2 << 30
_LOOPBACK = "127.0.0.1"
_STOPPING_SECONDS = 1
_ONE_THREAD = {f"{library}_NUM_THREADS": 1 for library in ("OMP", "MKL", "OPENBLAS")}

_CONFIG = {
    # Dask's default also sets a malloc threshold, which makes torch map each tensor afresh.
    # One thread a worker keeps results the same for any number of workers.
    "distributed.nanny.pre-spawn-environ": _ONE_THREAD,
    # Nobody reads these measurements, and taking them costs a few percent of every core.
    "distributed.worker.profile.enabled": False,
    "distributed.admin.tick.interval": "1s",
    "distributed.admin.system-monitor.interval": "5s",
    "distributed.scheduler.allowed-failures": 2,
    "logging.distributed": "critical",
}
# A terminal sends Ctrl-C to every process. Only the caller handles it, by closing the cluster.
_IGNORE_CTRL_C = "import signal\nsignal.signal(signal.SIGINT, signal.SIG_IGN)"
# Or else the cycle collector would walk Dask's modules again and again. Freezing at the exit too
# would be quicker still, but Triton would then print pages of leaks.
_FREEZE_OBJECTS = "import gc\ngc.freeze()"


def start_local_cluster(workers: int | None, gpus: int, resources: ExitStack) -> "Client":
    """Start a scheduler and workers. Closing `resources` stops them."""
    import dask
    from distributed import Client, Scheduler, SpecCluster

    enter = resources.enter_context
    enter(dask.config.set(_CONFIG))
    enter(_without_rerunning_main())
    enter(_restoring_environment())
    scratch = enter(tempfile.TemporaryDirectory(prefix="primprep-", ignore_cleanup_errors=True))
    # Dask serves HTTP even with no dashboard, and on every interface unless told otherwise.
    scheduler = {"host": _LOOPBACK, "port": 0, "dashboard_address": f"{_LOOPBACK}:0"}
    create = partial(
        SpecCluster,
        scheduler={"cls": Scheduler, "options": scheduler | {"dashboard": False}},
        workers=worker_specs(workers or max(default_workers(), gpus), gpus, scratch),
        silence_logs=logging.CRITICAL,
    )
    cluster = _start_interruptibly(lambda: enter(create()))
    client: Client = enter(Client(cluster, set_as_default=False))
    resources.push(lambda failure, *_: _stop_workers_now(cluster) if failure else None)
    return client


def _stop_workers_now(cluster: "SpecCluster") -> None:
    """After a failure or Ctrl-C, nobody waits for their work. A frozen one has to be killed."""

    async def stop() -> None:
        closing = (nanny.close(timeout=_STOPPING_SECONDS) for nanny in cluster.workers.values())
        await asyncio.gather(*closing, return_exceptions=True)

    cluster.sync(stop)


@contextmanager
def _without_rerunning_main() -> Iterator[None]:
    """Keep new workers from running the user's script again, so that it needs no `__main__` guard.

    multiprocessing skips a main module that is named like a package's `__main__.py`. Whatever the
    workers need from the script is sent to them by value.
    """
    main = sys.modules["__main__"]
    spec = getattr(main, "__spec__", None)
    main.__spec__ = ModuleSpec("__main__", None)
    try:
        yield
    finally:
        main.__spec__ = spec


@contextmanager
def _restoring_environment() -> Iterator[None]:
    """Dask sets the workers' variables in this process too, which would slow later training."""
    before = {name: os.environ.get(name) for name in (*_ONE_THREAD, "PYTHONHASHSEED")}
    try:
        yield
    finally:
        for name, value in before.items():
            if value is None:
                os.environ.pop(name, None)
            else:
                os.environ[name] = value


def _start_interruptibly(start: Callable[[], "SpecCluster"]) -> "SpecCluster":
    """A half-started cluster cannot be closed, so Ctrl-C kills its workers until the start ends."""
    resource_tracker.ensure_running()  # Starting it later would unblock the signal.
    others = set(active_children())
    # New threads, and the processes that they start, inherit the mask.
    block = partial(signal.pthread_sigmask, signal.SIG_BLOCK, {signal.SIGINT})
    with ThreadPoolExecutor(1, initializer=block) as thread:
        starting = thread.submit(start)
        try:
            return starting.result()
        except KeyboardInterrupt:
            while wait([starting], timeout=0.05).not_done:
                for worker in set(active_children()) - others:
                    worker.kill()
            raise


def worker_specs(count: int, gpus: int, scratch: str) -> dict[int, dict[str, Any]]:
    """Options for each worker. The first `gpus` own one GPU each, and the next few share them."""
    from distributed import Nanny

    visible = os.environ.get("CUDA_VISIBLE_DEVICES")
    devices = visible.split(",") if visible else [str(index) for index in range(gpus)]
    sharing = gpus * _WORKERS_PER_GPU
    holders = {"GPU": gpus, SHARED_GPU: sharing}
    return {
        index: {
            "cls": Nanny,
            "options": {
                "host": _LOOPBACK,
                "dashboard": False,
                "dashboard_address": f"{_LOOPBACK}:0",
                "nthreads": 1,
                "preload": [_IGNORE_CTRL_C, _FREEZE_OBJECTS],
                # Results go to the cache, so Dask has nothing to spill, and a worker that it
                # paused for memory would never go on. The partition size limits memory instead.
                "memory_limit": 0,
                "local_directory": scratch,
                "silence_logs": logging.CRITICAL,
                "resources": {name: 1 for name, first in holders.items() if index < first},
                "env": {"CUDA_VISIBLE_DEVICES": devices[index % gpus] if index < sharing else ""},
            },
        }
        for index in range(count)
    }


def local_gpu_count() -> int:
    if "torch" not in sys.modules and not _has_gpu_driver():
        return 0  # Importing torch to ask would take longer than a small rebuild.
    import torch

    return torch.cuda.device_count()


def _has_gpu_driver() -> bool:
    try:
        ctypes.CDLL("libcuda.so.1")
    except OSError:
        return any(Path(device).exists() for device in ("/dev/kfd", "/dev/dxg"))  # ROCm's
    return True


def usable_cores() -> int:
    """Within the limits of this process's affinity and its container."""
    from dask.system import CPU_COUNT

    return int(CPU_COUNT)


def default_workers() -> int:
    from distributed.system import MEMORY_LIMIT

    return max(
        1, min(usable_cores(), MEMORY_LIMIT // _BYTES_PER_DEFAULT_WORKER, MAX_DEFAULT_WORKERS)
    )

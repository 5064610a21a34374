"""A Dask cluster of processes on this machine, which listens only on loopback."""

import ctypes
import logging
import os
import signal
import sys
import tempfile
import threading
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from importlib.machinery import ModuleSpec
from multiprocessing import resource_tracker
from pathlib import Path
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from distributed import Client

MAX_DEFAULT_WORKERS = 16
_BYTES_PER_DEFAULT_WORKER = 2 << 30
_LOOPBACK = "127.0.0.1"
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
    with _deferring_ctrl_c():
        cluster = SpecCluster(
            scheduler={"cls": Scheduler, "options": scheduler | {"dashboard": False}},
            workers=worker_specs(workers or max(_default_workers(), gpus), gpus, scratch),
            silence_logs=logging.CRITICAL,
        )
        client: Client = enter(Client(enter(cluster), set_as_default=False))
    return client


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


@contextmanager
def _deferring_ctrl_c() -> Iterator[None]:
    """Hold Ctrl-C back until the block ends, since a half-started cluster cannot be closed."""
    if threading.current_thread() is not threading.main_thread():
        yield
        return
    resource_tracker.ensure_running()  # Starting it later would unblock the signal.
    received: list[int] = []
    handler = signal.signal(signal.SIGINT, lambda number, _: received.append(number))
    # New threads, and the processes that they start, inherit the mask.
    mask = signal.pthread_sigmask(signal.SIG_BLOCK, {signal.SIGINT})
    try:
        yield
    finally:
        signal.pthread_sigmask(signal.SIG_SETMASK, mask)
        signal.signal(signal.SIGINT, handler)
    if received:
        signal.raise_signal(signal.SIGINT)


def worker_specs(count: int, gpus: int, scratch: str) -> dict[int, dict[str, Any]]:
    """Options for each worker. The first `gpus` workers get one GPU each, and the rest get none."""
    from distributed import Nanny

    visible = os.environ.get("CUDA_VISIBLE_DEVICES")
    devices = visible.split(",") if visible else [str(index) for index in range(gpus)]
    return {
        index: {
            "cls": Nanny,
            "options": {
                "host": _LOOPBACK,
                "dashboard": False,
                "dashboard_address": f"{_LOOPBACK}:0",
                "nthreads": 1,
                "preload": [_IGNORE_CTRL_C],
                # Results go to the cache, so Dask has nothing to spill, and a worker that it
                # paused for memory would never go on. The partition size limits memory instead.
                "memory_limit": 0,
                "local_directory": scratch,
                "silence_logs": logging.CRITICAL,
                "resources": {"GPU": 1} if index < gpus else {},
                "env": {"CUDA_VISIBLE_DEVICES": devices[index] if index < gpus else ""},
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


def _default_workers() -> int:
    from dask.system import CPU_COUNT
    from distributed.system import MEMORY_LIMIT

    return max(1, min(CPU_COUNT, MEMORY_LIMIT // _BYTES_PER_DEFAULT_WORKER, MAX_DEFAULT_WORKERS))

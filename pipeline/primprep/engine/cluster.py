"""The Dask cluster: started or joined when work first needs it, and stopped with the command."""

import logging
import os
import tempfile
import warnings
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack, suppress
from functools import cached_property
from itertools import islice
from typing import TYPE_CHECKING, Any, Self, TypeVar

from primprep.engine.worker import release_model
from primschema.errors import PrimError
from primschema.support.console import say

if TYPE_CHECKING:
    from distributed import Client, Future

Result = TypeVar("Result")

_LOOPBACK = "127.0.0.1"
_TASKS_IN_FLIGHT_PER_THREAD = 2
_BYTES_PER_DEFAULT_WORKER = 2 << 30
_MOST_DEFAULT_WORKERS = 16
_WORKER_WAIT_SECONDS = 600
# A terminal sends Ctrl-C to every process. The command alone answers it, by closing the cluster.
_IGNORE_CTRL_C = "import signal\nsignal.signal(signal.SIGINT, signal.SIG_IGN)"

_LOCAL_CONFIG = {
    # Dask's default also sets a malloc threshold, which makes torch map each tensor afresh.
    # One thread a worker keeps results the same for any number of workers.
    "distributed.nanny.pre-spawn-environ": {
        f"{library}_NUM_THREADS": 1 for library in ("OMP", "MKL", "OPENBLAS")
    },
    "distributed.worker.profile.enabled": False,
    "distributed.scheduler.allowed-failures": 2,
    "logging.distributed": "critical",
}


class Cluster:
    """`device` is "cpu", "cuda", or "auto" for the GPUs if there are any."""

    def __init__(
        self, workers: int | None = None, scheduler: str | None = None, device: str = "cpu"
    ) -> None:
        self._workers = workers
        self._scheduler = scheduler
        self._device = device
        self._resources = ExitStack()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self._resources.close()

    @cached_property
    def gpu_count(self) -> int:
        if self._device == "cpu":
            return 0
        if self._scheduler:
            count = sum(bool(info["resources"].get("GPU")) for info in self._worker_details())
            remedy = "Start one worker for each GPU with `--resources GPU=1`"
        else:
            import torch

            count = min(torch.cuda.device_count(), self._workers or _MOST_DEFAULT_WORKERS)
            remedy = "Install a CUDA build of torch and its driver"
        if self._device == "cuda" and not count:
            raise PrimError(f"--device cuda: no GPU is available. {remedy}, or use --device cpu.")
        return count

    def map(
        self, function: Callable[..., Result], calls: Iterable[tuple[Any, ...]], gpu: bool = False
    ) -> Iterator[tuple[int, Result]]:
        """Yield each call's position and result as it ends.

        `calls` is consumed only as workers come free, so memory does not grow with its length.
        """
        from distributed import KilledWorker, as_completed

        client = self.client
        waiting = enumerate(calls)
        running: dict[Future[Any], int] = {}
        finishing = as_completed(loop=client.loop)

        def top_up() -> None:
            threads = max(sum(client.nthreads().values()), 1)
            room = _TASKS_IN_FLIGHT_PER_THREAD * threads - len(running)
            for position, arguments in islice(waiting, max(room, 0)):
                future = client.submit(
                    _Call(function, arguments), pure=False, resources={"GPU": 1} if gpu else None
                )
                running[future] = position
                finishing.add(future)

        top_up()
        for future in finishing:
            try:
                result = future.result()
            except KilledWorker:
                raise PrimError(
                    "Workers died repeatedly on one partition, most likely for lack of memory. "
                    "Run again with fewer --workers: finished partitions are kept."
                ) from None
            position = running.pop(future)
            top_up()
            yield position, result

    @cached_property
    def client(self) -> "Client":
        return self._join(self._scheduler) if self._scheduler else self._start()

    def _worker_details(self) -> list[dict[str, Any]]:
        return list(self.client.scheduler_info(n_workers=-1)["workers"].values())

    def _join(self, address: str) -> "Client":
        from distributed import Client

        try:
            client = Client(address, timeout=10, set_as_default=False)
        except (OSError, ValueError) as error:
            raise PrimError(
                f"No Dask scheduler answers at {address} ({error}). Start one with "
                "`dask scheduler`, or leave out --scheduler to use this machine."
            ) from None
        self._resources.enter_context(client)
        self._resources.callback(_release_models, client)
        if not client.nthreads():
            say(f"Waiting for a worker to join {address}")
        try:
            client.wait_for_workers(1, timeout=_WORKER_WAIT_SECONDS)
        except TimeoutError:
            raise PrimError(
                f"No worker joined {address}. Start one with `dask worker {address}`."
            ) from None
        return client

    def _start(self) -> "Client":
        import dask
        from distributed import Client, Scheduler, SpecCluster

        enter = self._resources.enter_context
        enter(dask.config.set(_LOCAL_CONFIG))
        enter(warnings.catch_warnings())
        warnings.filterwarnings("ignore", "Sending large graph")
        scratch = enter(tempfile.TemporaryDirectory(prefix="primprep-", ignore_cleanup_errors=True))
        count = self._workers or max(_default_workers(), self.gpu_count)
        # Dask serves HTTP even with no dashboard, and on every interface unless told otherwise.
        scheduler = {"host": _LOOPBACK, "port": 0, "dashboard_address": f"{_LOOPBACK}:0"}
        cluster = SpecCluster(
            scheduler={"cls": Scheduler, "options": scheduler | {"dashboard": False}},
            workers=worker_specs(count, self.gpu_count, scratch),
            silence_logs=logging.CRITICAL,
        )
        client: Client = enter(Client(enter(cluster), set_as_default=False))
        return client


def worker_specs(count: int, gpus: int, scratch: str) -> dict[int, dict[str, Any]]:
    """The first workers own one GPU each; the rest see none, and share the stages without one."""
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
                # paused for memory would never go on. The size of a partition is the bound.
                "memory_limit": 0,
                "local_directory": scratch,
                "silence_logs": logging.CRITICAL,
                "resources": {"GPU": 1} if index < gpus else {},
                "env": {"CUDA_VISIBLE_DEVICES": devices[index] if index < gpus else ""},
            },
        }
        for index in range(count)
    }


class _Call:
    """Hides the arguments from Dask, which would search every list and tuple for tasks."""

    def __init__(self, function: Callable[..., Any], arguments: tuple[Any, ...]) -> None:
        self.__name__ = function.__name__
        self._function = function
        self._arguments = arguments

    def __call__(self) -> Any:
        return self._function(*self._arguments)


def _default_workers() -> int:
    from dask.system import CPU_COUNT
    from distributed.system import MEMORY_LIMIT

    return max(1, min(CPU_COUNT, MEMORY_LIMIT // _BYTES_PER_DEFAULT_WORKER, _MOST_DEFAULT_WORKERS))


def _release_models(client: "Client") -> None:
    """Others' workers outlive the build. A failure here must not hide how the build ended."""
    with suppress(Exception):
        client.run(release_model, on_error="ignore")

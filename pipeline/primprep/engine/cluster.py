"""The Dask cluster: started or joined when it is first needed, and stopped with the build."""

import logging
import pickle
import time
import uuid
import warnings
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import CancelledError
from contextlib import ExitStack, contextmanager, suppress
from functools import cached_property
from itertools import islice
from pathlib import Path
from queue import Empty, SimpleQueue
from typing import TYPE_CHECKING, Any, Self, TypeVar

from threadpoolctl import threadpool_limits

from primprep.engine.local_cluster import (
    MAX_DEFAULT_WORKERS,
    SHARED_GPU,
    default_workers,
    local_gpu_count,
    start_local_cluster,
)
from primprep.engine.remote_call import SAME_ENVIRONMENT, SAME_PATHS, RemoteCall
from primprep.engine.worker import release_model_when_free
from primschema._shared.console import say
from primschema.errors import PrimError, UserCodeError

if TYPE_CHECKING:
    from distributed import Client, Future

Result = TypeVar("Result")

_TASKS_IN_FLIGHT_PER_THREAD = 2
_CONNECT_SECONDS = 10
_POLL_SECONDS = 5
_ANSWER_SECONDS = 120
_FAREWELL_SECONDS = 2
_WORKER_WAIT_SECONDS = 600
"""On a user's cluster, where a job queue may be slow to replace a worker."""
_RESTART_SECONDS = 45
_START_A_WORKER = "Start one with `dask worker ADDRESS --memory-limit 0`"
_CPU_INFO = Path("/proc/cpuinfo")


class Cluster:
    """Where stages run: on `client`, at the address `scheduler`, or else on local processes.

    `device` is "cpu", "cuda", or "auto" for the GPUs if there are any. A `client` is left open.
    """

    def __init__(
        self,
        workers: int | None = None,
        scheduler: str | None = None,
        device: str = "cpu",
        client: "Client | None" = None,
    ) -> None:
        self._workers = workers
        self._given_client = client
        self._scheduler = scheduler if client is None else _scheduler_address(client)
        self._device = device
        self._resources = ExitStack()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: Any) -> None:
        self._resources.__exit__(*exception)

    @property
    def local_workers(self) -> int:
        """How many processes it has, or would start, on this machine."""
        return 0 if self._scheduler else self._workers or default_workers()

    @cached_property
    def gpu_count(self) -> int:
        if self._device == "cpu":
            return 0
        if self._scheduler:
            self._await_worker()
            count = sum(bool(info["resources"].get("GPU")) for info in self._worker_details())
            remedy = "Start one worker for each GPU with `--resources GPU=1`"
        else:
            count = min(local_gpu_count(), self._workers or MAX_DEFAULT_WORKERS)
            remedy = "Install a CUDA build of torch and its driver"
        if self._device == "cuda" and not count:
            raise PrimError(
                f"`device='cuda'`: no GPU is available. {remedy}, or use `device='cpu'`."
            )
        return count

    @cached_property
    def has_bf16_cpus(self) -> bool:
        """Whether every worker's CPU has bf16 instructions. Other CPUs emulate them slowly."""
        if not self._scheduler:
            return _CPU_INFO.exists() and _has_bf16(_CPU_INFO.read_text())
        self._await_worker()
        with self._connection("A worker of the Dask scheduler"):
            answers = self.client.run(
                _CPU_INFO.read_text, on_error="return", callback_timeout=_ANSWER_SECONDS
            )
        return all(isinstance(info, str) and _has_bf16(info) for info in answers.values())

    def map(
        self,
        function: Callable[..., Result],
        calls: Iterable[tuple[Any, ...]],
        gpu: bool = False,
        run_inline: bool = False,
        share_gpu: bool = False,
    ) -> Iterator[tuple[int, Result]]:
        """Call `function` with each tuple of arguments. Yield positions and results as they end.

        `calls` is consumed only as workers come free, so memory does not grow with its length.
        A remote worker refuses a call with a Path argument that it cannot see. With `run_inline`,
        the calls run in this process unless a cluster is already there. With `share_gpu`,
        several local workers use each GPU at once.
        """
        if run_inline and not self._scheduler and "client" not in vars(self):
            return _map_inline(function, calls)
        if gpu and share_gpu and not self._scheduler:
            return self._map_on_shared_gpus(function, calls)
        return self._map_on_workers(function, calls, "GPU" if gpu else None)

    def _map_on_shared_gpus(
        self, function: Callable[..., Result], calls: Iterable[tuple[Any, ...]]
    ) -> Iterator[tuple[int, Result]]:
        yield from self._map_on_workers(function, calls, SHARED_GPU)
        _release_models(self.client)  # The next model may need all of a GPU's memory.

    def _map_on_workers(
        self,
        function: Callable[..., Result],
        calls: Iterable[tuple[Any, ...]],
        resource: str | None,
    ) -> Iterator[tuple[int, Result]]:
        client, gpu = self.client, resource is not None
        waiting = enumerate(calls)
        running: dict[Future[Any], int] = {}
        finished: SimpleQueue[Future[Any]] = SimpleQueue()

        def top_up() -> None:
            with self._connection():
                threads = max(sum(client.nthreads(callback_timeout=_ANSWER_SECONDS).values()), 1)
            room = _TASKS_IN_FLIGHT_PER_THREAD * threads - len(running)
            for position, arguments in islice(waiting, max(room, 0)):
                future = self._submit(function, arguments, resource)
                running[future] = position
                future.add_done_callback(finished.put)

        top_up()
        while running:
            try:
                future = finished.get(timeout=_POLL_SECONDS)
            except Empty:
                self._await_worker(gpu)
                top_up()  # More workers may have joined.
                continue
            result, position = self._result(future, gpu), running.pop(future)
            top_up()
            yield position, result

    @cached_property
    def client(self) -> "Client":
        self._resources.enter_context(warnings.catch_warnings())
        warnings.filterwarnings("ignore", "Sending large graph")
        if not self._scheduler:
            return start_local_cluster(self._workers, self.gpu_count, self._resources)
        client = self._given_client or self._join(self._scheduler)
        self._resources.callback(_release_models, client)
        return client

    def _submit(
        self, function: Callable[..., Any], arguments: tuple[Any, ...], resource: str | None
    ) -> "Future[Any]":
        call = pickle.dumps(RemoteCall(function, arguments, check_worker=bool(self._scheduler)))
        key = f"{function.__name__}-{uuid.uuid4().hex}"
        with self._connection():
            future: Future[Any] = self.client.submit(
                pickle.loads, call, key=key, resources={resource: 1} if resource else None
            )
        return future

    def _outcome(self, future: "Future[Any]", gpu: bool) -> tuple[Any, Any]:
        """The error and the result. If its worker died meanwhile, the call has to run again."""
        while True:
            with self._connection(), suppress(TimeoutError):
                error = future.exception(timeout=_POLL_SECONDS)
                if isinstance(error, CancelledError):
                    raise error
                return error, None if error else future.result(timeout=_ANSWER_SECONDS)
            self._await_worker(gpu)

    def _result(self, future: "Future[Any]", gpu: bool) -> Any:
        from distributed import KilledWorker

        error, result = self._outcome(future, gpu)
        if isinstance(result, UserCodeError):
            raise result
        if error is None:
            return result
        if isinstance(error, KilledWorker):
            remedy = "Give each more" if self._scheduler else "Use fewer `workers=`"
            raise PrimError(
                "Workers died repeatedly on one partition, most likely for lack of memory. "
                f"{remedy}, and run it again: finished partitions are kept."
            )
        if self._scheduler and isinstance(error, ImportError):
            raise PrimError(f"A worker cannot run primprep ({error}). {SAME_ENVIRONMENT}")
        unseen = error.filename if isinstance(error, FileNotFoundError) else None
        if self._scheduler and unseen and Path(unseen).exists():
            raise PrimError(f"A worker cannot see {unseen}. {SAME_PATHS}")
        raise error.with_traceback(future.traceback())

    @contextmanager
    def _connection(self, asked: str = "The Dask scheduler") -> Iterator[None]:
        """Turn the many errors by which Dask reports a lost scheduler into one."""
        from distributed.comm.core import CommClosedError

        place = self._scheduler or "this machine"
        try:
            yield
        except TimeoutError:
            raise PrimError(
                f"{asked} at {place} has not answered for {_ANSWER_SECONDS} s. Restart it, and "
                "run the build again: finished partitions are kept."
            ) from None
        except Exception as error:
            lost = isinstance(error, CancelledError | CommClosedError)
            if not lost and self.client.status == "running":
                raise
            raise PrimError(
                f"Lost the Dask scheduler at {place}. Run the build again once it is back: "
                "finished partitions are kept."
            ) from error

    def _worker_details(self) -> list[dict[str, Any]]:
        # Not `scheduler_info`, which gives its last answer again if the scheduler is lost.
        scheduler: Any = self.client.scheduler
        with self._connection():
            identity = self.client.sync(
                scheduler.identity, n_workers=-1, callback_timeout=_ANSWER_SECONDS
            )
        return list(identity["workers"].values())

    def _await_worker(self, gpu: bool = False) -> None:
        """Wait for a running worker. A job queue may replace them, or Dask may pause one."""
        wanted = "worker with a GPU" if gpu else "worker"
        place = self._scheduler or "the local cluster"
        patience = _WORKER_WAIT_SECONDS if self._scheduler else _RESTART_SECONDS
        deadline = None
        while not any(
            info["status"] == "running" and (not gpu or info["resources"].get("GPU"))
            for info in self._worker_details()
        ):
            if deadline is None:
                deadline = time.monotonic() + patience
                say(f"Waiting for a {wanted} to join {place}")
            if time.monotonic() > deadline:
                remedy = _START_A_WORKER if self._scheduler else "Check the machine's free memory"
                raise PrimError(
                    f"No workers are left: for {patience} s no {wanted} has been running at "
                    f"{place}. {remedy}, and run it again: finished partitions are kept."
                )
            time.sleep(0.5)

    def _join(self, address: str) -> "Client":
        from distributed import Client
        from distributed.utils import silence_logging_cmgr

        # Dask would log a lost connection with tracebacks, beside our own message.
        self._resources.enter_context(silence_logging_cmgr(logging.CRITICAL))
        try:
            client = Client(address, timeout=_CONNECT_SECONDS, set_as_default=False)
        except (OSError, ValueError) as error:
            raise PrimError(
                f"No Dask scheduler answers at {address} ({error}). Start one with "
                "`dask scheduler`, or leave out `scheduler=` to use this machine."
            ) from None
        self._resources.enter_context(client)
        return client


def _scheduler_address(client: "Client") -> str:
    if client.status != "running" or client.scheduler is None or client.asynchronous:
        raise PrimError("`client=` must be an open Dask Client that is not asynchronous.")
    return str(client.scheduler.address)


def _has_bf16(cpu_info: str) -> bool:
    return "avx512_bf16" in cpu_info or "amx_bf16" in cpu_info


def _map_inline(
    function: Callable[..., Result], calls: Iterable[tuple[Any, ...]]
) -> Iterator[tuple[int, Result]]:
    with threadpool_limits(1):  # As on a worker, so that sums round alike.
        for position, arguments in enumerate(calls):
            yield position, function(*arguments)


def _release_models(client: "Client") -> None:
    """Free the memory of workers that outlive the build, without hiding the build's own error."""
    if client.status == "running":
        with suppress(Exception):
            client.run(
                release_model_when_free, on_error="ignore", callback_timeout=_FAREWELL_SECONDS
            )

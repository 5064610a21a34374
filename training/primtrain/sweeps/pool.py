"""Run jobs in worker processes, so that a crash costs one run, and Ctrl-C ends them all at once.

multiprocessing would run the user's script again in each worker, and could not be used from a
notebook.
"""

import json
import os
import pickle
import signal
import subprocess
import sys
from collections.abc import Callable, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor, as_completed
from contextlib import suppress
from contextvars import copy_context
from functools import partial
from queue import SimpleQueue
from threading import Lock

import cloudpickle

from primschema._shared.console import say
from primtrain.sweeps import worker

Job = Callable[[str], None]
"""It is called with the device to use."""


def run_jobs(
    jobs: Mapping[str, Job],
    devices: Sequence[str],
    threads: int,
    on_end: Callable[[str, str | None], None],
) -> None:
    """Use a worker for each of `devices`. `on_end` gets each job's name, and its error if any."""
    workers = [_Worker(device, threads) for device in devices]
    idle: SimpleQueue[_Worker] = SimpleQueue()
    for each in workers:
        idle.put(each)

    def run(name: str) -> str | None:
        chosen = idle.get()
        try:
            return chosen.run(name, jobs[name])
        finally:
            idle.put(chosen)

    with ThreadPoolExecutor(len(workers)) as pool:
        try:
            names = {pool.submit(copy_context().run, run, name): name for name in jobs}
            for future in as_completed(names):
                on_end(names[future], future.result())
        finally:
            pool.shutdown(wait=False, cancel_futures=True)
            for each in workers:
                each.stop()
            for each in workers:
                each.wait()


class _Worker:
    """A process that starts with its first job, and again after a crash."""

    def __init__(self, device: str, threads: int) -> None:
        self._device = device
        self._threads = threads
        self._process: subprocess.Popen[bytes] | None = None
        self._stopped = False
        self._lock = Lock()

    def run(self, name: str, job: Job) -> str | None:
        """Show the job's messages under its name, and return its error."""
        # Pickled twice, so that an object that the worker cannot load fails this job alone.
        message = pickle.dumps(cloudpickle.dumps(partial(job, self._device)))
        with self._lock:
            if self._stopped:
                return "The sweep was stopped."
            process = self._process = self._process or self._start()
        assert process.stdin and process.stdout
        with suppress(BrokenPipeError):
            process.stdin.write(message)
            process.stdin.flush()
        for line in process.stdout:
            text, is_last, report = line.decode(errors="replace").partition(worker.REPORT)
            if text.strip():
                say(f"{name}: {text.rstrip()}")
            if is_last:
                error: str | None = json.loads(report)
                return error
        self._process = None
        return _describe_exit(process.wait())

    def stop(self) -> None:
        """Kill the process and its loaders. A run writes its files whole, so it can resume."""
        with self._lock:
            self._stopped = True
            if process := self._process:
                with suppress(ProcessLookupError):
                    os.killpg(process.pid, signal.SIGKILL)

    def wait(self) -> None:
        if process := self._process:
            process.wait()

    def _start(self) -> subprocess.Popen[bytes]:
        variables = {"OMP_NUM_THREADS": str(self._threads), **os.environ}
        variables |= {"PYTHONPATH": os.pathsep.join(sys.path), "PYTHONIOENCODING": "utf-8"}
        return subprocess.Popen(
            [sys.executable, "-u", "-P", "-m", worker.__name__],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            env=variables,
            start_new_session=True,
        )


def _describe_exit(code: int) -> str:
    if code == -signal.SIGKILL:
        return "Its process was killed, perhaps for lack of memory. Try fewer `jobs=`."
    cause = signal.strsignal(-code) if code < 0 else f"exit code {code}"
    return f"Its process ended early: {cause}."

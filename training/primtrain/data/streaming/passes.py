"""Tell each pass over a stream its epoch, also when the pass is made by a DataLoader's workers.

A worker has only a copy of the stream. A persistent one would never see `set_epoch`, and the count
of any other would end with it. So the count is kept in a small temporary file.
"""

import json
import multiprocessing
import os
import shutil
import tempfile
import weakref
from collections.abc import Iterator
from contextlib import contextmanager
from multiprocessing.context import get_spawning_popen
from pathlib import Path
from typing import Any, NamedTuple

from filelock import FileLock
from torch.utils.data import get_worker_info

_PASSES_REMEMBERED = 16


class Start(NamedTuple):
    epoch: int
    step: int


class Passes:
    def __init__(self, first: Start | None = None) -> None:
        self._folder = Path(tempfile.mkdtemp(prefix="primtrain-stream-"))
        weakref.finalize(self, _remove, self._folder, os.getpid())
        self._first = first or Start(0, 0)
        self._joined = 0
        self._reserved: Start | None = None

    def __reduce__(self) -> str | tuple[Any, ...]:
        """Only a worker's copy shares the count. Any other goes on from here by itself."""
        if get_spawning_popen():
            return super().__reduce__()
        with self._state() as state:
            return Passes, (Start(*state["next"]),)

    def set_next(self, start: Start) -> None:
        self._first = start
        with self._state() as state:
            state["next"] = start

    def reserve(self) -> None:
        """Join a pass now. A worker must, even if the pass is dropped before its first batch."""
        self._reserved = self._join()

    def begin(self) -> Start:
        start, self._reserved = self._reserved or self._join(), None
        return start

    def _join(self) -> Start:
        """The first process of a pass takes the next epoch, and the other workers follow it."""
        worker = get_worker_info()
        with self._state() as state:
            if not worker:
                return _take_next(state)
            self._joined += 1
            # The workers of a pass share a base seed. Persistent ones keep it for later passes.
            name = [worker.seed - worker.id, worker.num_workers, self._joined]
            latest = next((each for each in state["passes"] if each["name"] == name), None)
            if not latest or worker.id in latest["workers"]:
                latest = {"name": name, "start": _take_next(state), "workers": []}
                state["passes"] = [latest, *state["passes"]][:_PASSES_REMEMBERED]
            latest["workers"].append(worker.id)
            return Start(*latest["start"])

    @contextmanager
    def _state(self) -> Iterator[dict[str, Any]]:
        """Ranks that were started from one process share the folder, so each has its own file."""
        parent = get_worker_info() and multiprocessing.parent_process()
        path = self._folder / f"{parent.pid if parent else os.getpid()}.json"
        self._folder.mkdir(0o700, parents=True, exist_ok=True)
        with FileLock(path.with_suffix(".lock")):
            state = {"next": self._first, "passes": []}
            if path.exists():
                state = json.loads(path.read_bytes())
            yield state
            path.with_suffix(".new").write_text(json.dumps(state))
            path.with_suffix(".new").replace(path)


def _take_next(state: dict[str, Any]) -> Start:
    start = Start(*state["next"])
    state["next"] = Start(start.epoch + 1, 0)
    return start


def _remove(folder: Path, owner: int) -> None:
    if os.getpid() == owner:
        shutil.rmtree(folder, ignore_errors=True)

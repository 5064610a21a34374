"""What runs on a worker: one partition of a stage, with its model loaded once."""

import gc
import multiprocessing
import sys
import threading
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import pyarrow as pa

from primprep.engine.backend import Backend, library_versions
from primprep.engine.cache import write_entry
from primprep.engine.remote_call import SAME_ENVIRONMENT
from primprep.engine.stage import Row, Stage
from primschema.errors import PrimError, UserCodeError

_CHARACTERS_SHOWN = 1000

JointCompute = Callable[[list[Row], list[Any]], list[pa.Table]]
"""Does the work of several stages at once. It takes a model and gives a table for each."""

# Stages run one after another, so a worker keeps only the models of the latest.
_models: dict[tuple[str, str], Any] = {}
# Workers that others start may have several threads, and models are not thread-safe.
_model_lock = threading.RLock()


def run_partition(
    stages: Sequence[Stage[Row]],
    joint: JointCompute[Row] | None,
    rows: list[Row],
    device: str,
    *entries: Path,
) -> list[bool]:
    """Compute a partition into each stage's cache entry, and say which models had to be loaded."""

    def alone(rows: list[Row], models: list[Any]) -> list[pa.Table]:
        return [stages[0].compute(rows, models[0])]

    try:
        tables, loaded = _compute(stages, joint or alone, rows, device)
    except RuntimeError as error:
        # By name, as torch may not be loaded. Batches that do not fit are retried further in.
        if type(error).__name__ == "OutOfMemoryError":
            names = " and ".join(stage.name for stage in stages)
            raise PrimError(
                f"The GPU has too little free memory for the model of the stage {names}. "
                "Free some, or pass `device='cpu'`."
            ) from None
        raise
    for stage, table, entry in zip(stages, tables, entries, strict=True):
        if len(table) != len(rows):
            raise RuntimeError(f"Stage {stage.name} gave {len(table)} results for {len(rows)} rows")
        write_entry(entry, table)
    return loaded


def _compute(
    stages: Sequence[Stage[Row]], compute: JointCompute[Row], rows: list[Row], device: str
) -> tuple[list[pa.Table], list[bool]]:
    backends = [stage.backend for stage in stages if stage.backend]
    if not backends:
        return compute(rows, [None]), [False]
    with _model_lock:
        keys = [(backend.record.model_dump_json(), device) for backend in backends]
        loading = [key not in _models for key in keys]
        if any(loading):
            release_model(keep=keys)
        for key, backend in zip(keys, backends, strict=True):
            if key not in _models:
                _check_libraries(backend)
                _models[key] = backend.load(device)
        models = [_models[key] for key in keys]
        try:
            return compute(rows, models), loading
        except UserCodeError as error:
            message = str(error)
        # Outside the handler, or the first error would be chained to the second.
        raise _with_failing_row(message, compute, rows, models)


def _with_failing_row(
    message: str, compute: JointCompute[Row], rows: list[Row], models: list[Any]
) -> UserCodeError:
    """A part may be given many rows at once, so try them one by one to find the one at fault."""
    for row in rows:
        try:
            compute([row], models)
        except UserCodeError as its_error:
            return UserCodeError(f"{its_error}\nIt failed on: {row!s:.{_CHARACTERS_SHOWN}}")
    return UserCodeError(
        f"{message}\nIt failed on a batch of {len(rows):,}, but on none of them alone. The first "
        f"is: {rows[0]!s:.{_CHARACTERS_SHOWN}}"
    )


@contextmanager
def allowing_subprocesses() -> Iterator[None]:
    """Let a user's code start processes on a worker as it would in a notebook, for a DataLoader.

    Dask's workers are daemons, which may have no children. They also default to "spawn", which
    cannot pass on a class that was defined in a notebook.
    """
    process = multiprocessing.current_process()
    if multiprocessing.parent_process() is None:
        yield
        return
    daemon, method = process.daemon, multiprocessing.get_start_method(allow_none=True)
    process.daemon = False
    multiprocessing.set_start_method("fork" if sys.platform == "linux" else method, force=True)
    try:
        yield
    finally:
        process.daemon = daemon
        multiprocessing.set_start_method(method, force=True)


def release_model_when_free() -> None:
    """Release the model without blocking, since Dask calls this on a worker's event loop."""
    if _model_lock.acquire(blocking=False):
        try:
            release_model()
        finally:
            _model_lock.release()
    else:
        threading.Thread(target=release_model, daemon=True).start()


def release_model(keep: Sequence[tuple[str, str]] = ()) -> None:
    with _model_lock:
        if unwanted := _models.keys() - keep:
            for key in unwanted:
                del _models[key]
            gc.collect()
            if torch := sys.modules.get("torch"):
                torch.cuda.empty_cache()


def _check_libraries(backend: Backend[Any]) -> None:
    """Refuse a worker whose libraries differ from those that the manifest will record."""
    recorded = backend.record.libraries
    for name, installed in library_versions(*recorded).items():
        if installed != recorded[name]:
            raise PrimError(
                f"A worker has {name} {installed}, but the build has {recorded[name]}. "
                + SAME_ENVIRONMENT
            )

"""What runs on a worker: one partition of a stage, with its model loaded once."""

import gc
import multiprocessing
import sys
import threading
from collections.abc import Iterator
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

# Stages run one after another, so a worker keeps only the latest model.
_models: dict[tuple[str, str], Any] = {}
# Workers that others start may have several threads, and models are not thread-safe.
_model_lock = threading.RLock()


def run_partition(stage: Stage[Row], rows: list[Row], device: str, entry: Path) -> bool:
    """Compute a partition into its cache entry, and say whether that took loading the model."""
    try:
        table, loaded = _compute(stage, rows, device)
    except RuntimeError as error:
        # By name, as torch may not be loaded. Batches that do not fit are retried further in.
        if type(error).__name__ == "OutOfMemoryError":
            raise PrimError(
                f"The GPU has too little free memory for the model of the stage {stage.name}. "
                "Free some, or pass `device='cpu'`."
            ) from None
        raise
    if len(table) != len(rows):
        raise RuntimeError(f"Stage {stage.name} gave {len(table)} results for {len(rows)} rows")
    write_entry(entry, table)
    return loaded


def _compute(stage: Stage[Row], rows: list[Row], device: str) -> tuple[pa.Table, bool]:
    if stage.backend is None:
        return stage.compute(rows, None), False
    with _model_lock:
        key = (stage.backend.record.model_dump_json(), device)
        loading = key not in _models
        if loading:
            release_model()
            _check_libraries(stage.backend)
            _models[key] = stage.backend.load(device)
        try:
            return stage.compute(rows, _models[key]), loading
        except UserCodeError as error:
            message = str(error)
        # Outside the handler, or the first error would be chained to the second.
        raise _with_failing_row(message, stage, rows, _models[key])


def _with_failing_row(
    message: str, stage: Stage[Row], rows: list[Row], model: Any
) -> UserCodeError:
    """A part may be given many rows at once, so try them one by one to find the one at fault."""
    for row in rows:
        try:
            stage.compute([row], model)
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


def release_model() -> None:
    with _model_lock:
        if _models:
            _models.clear()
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

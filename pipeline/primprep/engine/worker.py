"""What runs on a worker: one partition of a stage, with its model loaded once."""

import gc
import sys
import threading
from pathlib import Path
from typing import Any

from primprep.backend import Backend, library_versions
from primprep.engine.cache import write_entry
from primprep.engine.stage import Row, Stage
from primschema.errors import PrimError

# Stages run one after another, so a worker keeps the latest model alone.
_models: dict[tuple[str, str], Any] = {}
# Workers that others start may have several threads, and models are not thread-safe.
_model_lock = threading.RLock()


def run_partition(stage: Stage[Row], rows: list[Row], device: str, entry: Path) -> bool:
    """Compute a partition into its cache entry, and say whether that took loading the model."""
    loaded = False
    if stage.backend is None:
        table = stage.compute(rows, None)
    else:
        with _model_lock:
            key = (stage.backend.record.model_dump_json(), device)
            if key not in _models:
                release_model()
                _check_libraries(stage.backend)
                _models[key] = stage.backend.load(device)
                loaded = True
            table = stage.compute(rows, _models[key])
    if len(table) != len(rows):
        raise RuntimeError(f"Stage {stage.name} gave {len(table)} results for {len(rows)} rows")
    write_entry(entry, table)
    return loaded


def release_model() -> None:
    with _model_lock:
        if _models:
            _models.clear()
            gc.collect()
            if torch := sys.modules.get("torch"):
                torch.cuda.empty_cache()


def _check_libraries(backend: Backend[Any]) -> None:
    """The manifest gives the driver's versions, so a worker with others would make it untrue."""
    recorded = backend.record.libraries
    for name, installed in library_versions(*recorded).items():
        if installed != recorded[name]:
            raise PrimError(
                f"A worker has {name} {installed}, but this command has {recorded[name]}. "
                "Start the workers from the same environment."
            )

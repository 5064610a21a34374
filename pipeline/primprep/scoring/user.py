"""A user's own scorer: `--scorer module:object`."""

import importlib
import inspect
import sys
from collections.abc import Iterable, Sequence
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray
from PIL.Image import Image

from primprep.engine.backend import Backend
from primprep.scoring.protocols import PairScorer
from primschema.errors import PrimError
from primschema.hashing import file_sha256
from primschema.manifest import ModelRecord


def find_user_scorer(spec: str) -> Backend[PairScorer]:
    """Its results are cached by the file that defines it, and by its `version` if it has one."""
    folder = str(Path.cwd())
    scorer = _import(spec, folder)
    # A package's __init__.py may only pass on what another file defines.
    modules = spec.partition(":")[0], getattr(inspect.unwrap(scorer), "__module__", "")
    source, home = (getattr(sys.modules.get(name), "__file__", None) for name in modules)
    if source is None:
        raise PrimError(f"--scorer {spec}: its module has no source file. Put it in a .py file.")
    record = ModelRecord(
        name=spec,
        weights_sha256=file_sha256(Path(home or source)),
        options={
            "module_sha256": file_sha256(Path(source)),
            "version": str(getattr(scorer, "version", "")),
        },
    )
    return Backend(record, partial(_load, spec, folder), uses_gpu=isinstance(scorer, type))


def _import(spec: str, folder: str) -> Any:
    module, _, name = spec.partition(":")
    if folder not in sys.path:
        sys.path.append(folder)
    try:
        scorer = getattr(importlib.import_module(module), name)
    except (ImportError, AttributeError, ValueError, TypeError) as error:
        raise PrimError(
            f"--scorer {spec} cannot be imported: {error}. Its module must be installed, or lie "
            "in the current folder."
        ) from error
    if not callable(scorer):
        raise PrimError(f"--scorer {spec} is neither a function nor a class.")
    return scorer


def _load(spec: str, folder: str, device: str) -> PairScorer:
    scorer = _import(spec, folder)
    function = scorer(device) if isinstance(scorer, type) else scorer

    def score(pictures: Iterable[Image], texts: Sequence[str]) -> NDArray[np.float32]:
        return np.asarray(function(list(pictures), list(texts)), np.float32)

    return score

"""The digest of a user's own task and model, so that a run made by other code is not reused."""

import sys
from collections.abc import Sequence

from primschema._shared.code.modules import is_library, package_of
from primschema._shared.code.objects import ObjectDigest
from primschema._shared.code.sources import Definition, digest_sources
from primschema._shared.plugins import import_object
from primschema.hashing import digest
from primtrain.tasks.base import AnyTask
from primtrain.tasks.custom import Task


def own_classes(task: AnyTask, model: str) -> list[type]:
    classes: list[type] = [type(task), task.model] if isinstance(task, Task) else []
    return [*classes, import_object(model)] if ":" in model else classes


def digest_classes(classes: Sequence[type]) -> str | None:
    """It covers what the classes use from the user's own modules, but no comments."""
    return digest(list(map(_digest_class, classes))) if classes else None


def is_importable(kind: type) -> bool:
    """A class from a script, a notebook or a function is not."""
    module = sys.modules.get(kind.__module__)
    return kind.__module__ != "__main__" and getattr(module, kind.__qualname__, None) is kind


def _digest_class(kind: type) -> str:
    if is_library(kind.__module__) or not is_importable(kind):
        return ObjectDigest(kind).digest
    # The source is preferred, as a live class changes with its caches and with PyTorch's version.
    definition = Definition(kind.__module__, kind.__qualname__)
    return digest_sources([definition], [package_of(kind.__module__)]).digest

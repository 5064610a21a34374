"""A part that is named as `module:name`. Every process imports it from its file."""

import importlib
import sys
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

from primprep.engine.code.reloading import forget_if_edited
from primprep.engine.remote_call import SAME_PATHS
from primschema._shared.code.modules import package_of
from primschema._shared.code.sources import Definition, digest_sources
from primschema._shared.plugins import import_object
from primschema.errors import PrimError


@dataclass(frozen=True)
class Reference:
    module: str
    name: str
    folder: str
    """The caller's current folder, where the module may be."""
    digest: str
    """Of the source that defines it."""

    @classmethod
    def find(cls, reference: str) -> Self:
        module, _, name = reference.partition(":")
        folder = str(Path.cwd())
        return cls(module, name, folder, _digest_source(module, name, folder))

    def load(self) -> Any:
        """Import it. A kernel or a worker that imported an older version imports it again."""
        reference = f"{self.module}:{self.name}"
        if _digest_source(self.module, self.name, self.folder) != self.digest:
            raise PrimError(
                f"A worker's source of {reference} is not the build's. If it was edited during "
                f"the build, run the build again. {SAME_PATHS}"
            )
        forget_if_edited([self.module])
        return import_object(reference)


def _digest_source(module: str, name: str, folder: str) -> str:
    if folder not in sys.path:
        sys.path.append(folder)
    importlib.invalidate_caches()  # The file may be newer than Python's listing of its folder.
    definition = Definition(module, name.partition(".")[0])
    return digest_sources([definition], [package_of(module)]).digest

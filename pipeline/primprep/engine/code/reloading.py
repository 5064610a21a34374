"""Make a kernel or a worker import a user's modules again after they have been edited.

Otherwise it would run the old code, and store the results under the digest of the new.
"""

import sys
from collections.abc import Iterable
from pathlib import Path

import psutil

from primschema._shared.code.modules import package_of
from primschema._shared.code.sources import Definition, digest_sources

# The checksum of each module's source when this process last used it.
_checksums: dict[str, str] = {}


def forget_if_edited(modules: Iterable[str]) -> None:
    """Call this before importing `modules`. It also checks the user's modules that they import."""
    current = digest_sources(map(Definition, modules)).files
    if any(_may_be_stale(module, checksum) for module, checksum in current.items()):
        # Whole packages go, since a module keeps what it has imported from another.
        packages = set(map(package_of, (*_checksums, *current)))
        for module in [name for name in sys.modules if package_of(name) in packages]:
            del sys.modules[module]
        _checksums.clear()
    _checksums.update(current)


def _may_be_stale(module: str, checksum: str) -> bool:
    if module in _checksums:
        return _checksums[module] != checksum
    # The user may have imported it, at any time since this process started.
    file = getattr(sys.modules.get(module), "__file__", None)
    return file is not None and Path(file).stat().st_ctime > psutil.Process().create_time()

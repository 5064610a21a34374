"""Tell a project's own modules from installed libraries, without importing either."""

import site
import sys
import sysconfig
from functools import cache
from importlib import metadata
from importlib.machinery import ModuleSpec, PathFinder
from importlib.util import find_spec
from pathlib import Path

from primschema.hashing import digest

_OUR_PACKAGES = ("primprep", "primschema", "primtrain")


def package_of(module: str | None) -> str:
    return (module or "").partition(".")[0]


def find_module(name: str) -> ModuleSpec | None:
    """Like `importlib.util.find_spec`, which however imports a submodule's packages."""
    if module := sys.modules.get(name):
        return getattr(module, "__spec__", None)
    parent_name, _, _ = name.rpartition(".")
    if not parent_name:
        return find_spec(name) if name else None
    parent = find_module(parent_name)
    if parent is None or parent.submodule_search_locations is None:
        return None
    return PathFinder.find_spec(name, list(parent.submodule_search_locations))


def is_library(module: str | None) -> bool:
    """Whether a module belongs to Python, to an installed package, or to this project."""
    package = package_of(module)
    if package in sys.stdlib_module_names or package in _OUR_PACKAGES:
        return True
    if package == "__main__" or (spec := find_module(package)) is None:
        return False
    place = spec.origin or next(iter(spec.submodule_search_locations or ()), None)
    return place is None or _is_installed(place)


@cache
def library_version(package: str) -> str:
    """The version of the distribution that provides a top-level package."""
    if package in sys.stdlib_module_names or package in _OUR_PACKAGES:
        return ""
    found = list(metadata.distributions(name=package))[:1] or [
        metadata.distribution(name) for name in _distribution_names().get(package, ())
    ]
    return " ".join(sorted(map(_version_of, found)))


_distribution_names = cache(metadata.packages_distributions)  # It reads every installed package.


def _version_of(distribution: metadata.Distribution) -> str:
    if distribution.read_text("direct_url.json") is None:
        return distribution.version.partition("+")[0]
    # Installed from a folder or from git, where code changes while the version stays the same.
    code = [file for file in distribution.files or () if file.suffix in (".py", ".so")]
    return digest([distribution.version, sorted(file.hash.value for file in code if file.hash)])


@cache
def _is_installed(place: str) -> bool:
    folders = [*site.getsitepackages(), site.getusersitepackages(), sysconfig.get_path("stdlib")]
    path = Path(place).resolve()
    # A tool such as `uv run --with` puts further folders of that name on the path.
    return "site-packages" in path.parts or any(
        path.is_relative_to(Path(folder).resolve()) for folder in folders
    )

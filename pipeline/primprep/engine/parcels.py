"""A call on its way to a worker, which first checks that it can do it as the command would.

To Dask a parcel is bytes. So Dask does not search the arguments for tasks, the scheduler needs
none of our code, and a worker that lacks it fails the call with an error that can be explained.
"""

import pickle
import platform
import socket
from collections.abc import Callable
from functools import cache
from pathlib import Path
from typing import Any

import xxhash

import primprep
import primschema
from primprep.engine.backend import library_versions
from primschema.errors import PrimError

SAME_ENVIRONMENT = "Start the workers again, from the same environment as this command."
SAME_PATHS = (
    "Workers need the source, weights, --cache and --out at the same paths as this command: put "
    "them on a shared file system."
)


class Parcel:
    """Unpickling it makes the call, so `pickle.loads` is the only function that Dask is given."""

    def __init__(
        self, function: Callable[..., Any], arguments: tuple[Any, ...], *, checked: bool
    ) -> None:
        from distributed.protocol.pickle import dumps

        self._call = dumps((function, arguments))
        self._environment = environment() if checked else {}
        paths = [path for path in arguments if checked and isinstance(path, Path)]
        places = (path if path.exists() else path.parent for path in paths)
        self._places = [str(place) for place in places if place.exists()]

    def __reduce__(self) -> tuple[Any, ...]:
        return _open, (self._environment, self._places, self._call)


@cache
def environment() -> dict[str, str]:
    """What decides the output of stages, besides their models. Taken once, as code is loaded once.

    The code is compared too: a checkout changes under one version, and old workers would then
    fill the cache with old results under new keys.
    """
    code = xxhash.xxh3_64()
    for package in (primprep, primschema):
        for file in sorted(Path(package.__path__[0]).rglob("*.py")):
            code.update(file.read_bytes())
    return {
        "Python": ".".join(platform.python_version_tuple()[:2]),
        **library_versions("primprep", "av", "numpy", "pillow", "pyarrow"),
        "primprep code": code.hexdigest(),
    }


def _open(expected: dict[str, str], places: list[str], call: bytes) -> Any:
    worker = f"A worker on {socket.gethostname()}"
    for name, wanted in expected.items():
        if (found := environment().get(name)) != wanted:
            raise PrimError(
                f"{worker} has {name} {found}, but this command has {wanted}. {SAME_ENVIRONMENT}"
            )
    for place in places:
        if not Path(place).exists():
            raise PrimError(f"{worker} cannot see {place}. {SAME_PATHS}")
    function, arguments = pickle.loads(call)
    return function(*arguments)

"""A function call for a worker, which first checks that its environment matches the caller's.

Dask is given the call as plain bytes. So it does not search the arguments for tasks, and the
scheduler needs none of our code. A worker that lacks our code raises an error that we can explain.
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
from primprep.engine.gc_tuning import rare_collections
from primschema.errors import PrimError, UserCodeError

SAME_ENVIRONMENT = "Start the workers again, from the same environment as the build."
SAME_PATHS = (
    "Workers need the source, the weights, `cache=` and `out=` at the same paths as the build. "
    "Put them on a shared file system."
)


class RemoteCall:
    """Unpickling it makes the call, so `pickle.loads` is the only function that Dask is given."""

    def __init__(
        self, function: Callable[..., Any], arguments: tuple[Any, ...], *, check_worker: bool
    ) -> None:
        from distributed.protocol.pickle import dumps

        self._call = dumps((function, arguments))
        self._environment = environment() if check_worker else {}
        paths = [path for path in arguments if check_worker and isinstance(path, Path)]
        places = (path if path.exists() else path.parent for path in paths)
        self._places = [str(place) for place in places if place.exists()]

    def __reduce__(self) -> tuple[Any, ...]:
        return _call_checked, (self._environment, self._places, self._call)


@cache
def environment() -> dict[str, str]:
    """The versions and code that a worker must share with the caller.

    The code is compared because a checkout changes while its version stays the same. Workers
    started before the change would store old results under new keys.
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


def _call_checked(expected: dict[str, str], places: list[str], call: bytes) -> Any:
    worker = f"A worker on {socket.gethostname()}"
    for name, wanted in expected.items():
        if (found := environment().get(name)) != wanted:
            raise PrimError(
                f"{worker} has {name} {found}, but the build has {wanted}. {SAME_ENVIRONMENT}"
            )
    for place in places:
        if not Path(place).exists():
            raise PrimError(f"{worker} cannot see {place}. {SAME_PATHS}")
    with rare_collections():  # This may import much of primprep.
        function, arguments = pickle.loads(call)
    try:
        return function(*arguments)
    except UserCodeError as error:
        # Raised here, Dask would log it for every partition. The caller raises it once.
        return UserCodeError(str(error))

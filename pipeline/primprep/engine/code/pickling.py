"""Pickle a user's object together with its code, so that workers need not import that code."""

import functools
import io
import marshal
import sys
from collections.abc import Callable, Iterable
from types import CodeType
from typing import Any

import cloudpickle

from primschema._shared.code.modules import is_library

_CachedFunction = type(functools.cache(abs))


def pickle_with_code(value: object, modules: Iterable[str]) -> bytes:
    """Pickle `value` with the code that it uses from `modules`, as that code is in memory now.

    A worker that imported a module could get a newer or an older version than the caller has.
    """
    names = set(modules) - cloudpickle.list_registry_pickle_by_value()
    own = [sys.modules[name] for name in names if name in sys.modules and not is_library(name)]
    for module in own:
        cloudpickle.register_pickle_by_value(module)
    try:
        file = io.BytesIO()
        _Pickler(file).dump(value)
        return file.getvalue()
    finally:
        for module in own:
            cloudpickle.unregister_pickle_by_value(module)


class _Pickler(cloudpickle.Pickler):  # type: ignore[misc]
    """cloudpickle, which here also keeps file names and takes two more decorators."""

    def reducer_override(self, value: Any) -> Any:
        if isinstance(value, CodeType):  # cloudpickle drops the file name, which tracebacks need.
            return marshal.loads, (marshal.dumps(value),)
        if isinstance(value, _CachedFunction) and not is_library(value.__module__):
            return _cached, (value.__wrapped__, value.cache_parameters())
        if isinstance(value, functools.cached_property):
            return functools.cached_property, (value.func,), {"attrname": value.attrname}
        return super().reducer_override(value)


def _cached(function: Callable[..., Any], parameters: dict[str, Any]) -> object:
    return functools.lru_cache(**parameters)(function)

"""A user's function, object or class: how it is found, digested, sent to workers and called."""

import inspect
import linecache
import pickle
import sys
import traceback
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import Any, TypeVar

from primprep.engine.backend import Backend
from primprep.engine.code.modules import package_of
from primprep.engine.code.objects import ObjectDigest
from primprep.engine.code.pickling import pickle_with_code
from primprep.engine.worker import allowing_subprocesses
from primprep.parts.references import Reference
from primschema._shared.plugins import installed_references
from primschema._shared.suggestions import suggestion
from primschema.errors import PrimError, UserCodeError
from primschema.hashing import digest
from primschema.manifest import ModelRecord

Adapted = TypeVar("Adapted")

PartOrName = Callable[..., Any] | str
"""A part itself, its `module:name`, or the name of its entry point."""


@dataclass(frozen=True)
class Role:
    """A kind of part."""

    noun: str
    entry_points: str
    """The group under which an installed package offers such parts."""

    def is_installed(self, name: str) -> bool:
        return name in installed_references(self.entry_points)


@dataclass(frozen=True)
class Part:
    """A part that has been found and digested. It can be pickled."""

    role: Role
    name: str
    digest: str
    takes_device: bool
    fetch: Callable[[], Any] = field(repr=False)
    """Returns the user's object, in any process."""
    cells: dict[str, list[str]] = field(repr=False)
    """The lines of the notebook cells that define it, for tracebacks on workers."""

    def __str__(self) -> str:
        return f"The {self.role.noun} {self.name}"

    @property
    def record(self) -> ModelRecord:
        """For the cache key and the manifest. Its digest covers the part's code and values."""
        return ModelRecord(
            name=self.name, weights_sha256=self.digest, options={"part": self.role.noun}
        )

    def backend(self, adapter: Callable[["LoadedPart"], Adapted]) -> Backend[Adapted]:
        """The part as a model that the engine can run. `adapter` gives it a stage's interface."""
        return Backend(self.record, partial(_load, adapter, self), uses_gpu=self.takes_device)

    def load(self, device: str) -> "LoadedPart":
        for file, lines in self.cells.items():
            linecache.cache.setdefault(file, (0, None, lines, file))
        function = self.fetch()
        if _is_class(function):
            with self.running():
                function = _instantiate(function, device) if self.takes_device else function()
        return LoadedPart(self, function)

    @contextmanager
    def running(self) -> Iterator[None]:
        """Run the user's code, and report its errors with their traceback."""
        with allowing_subprocesses(), _reporting_errors(str(self)):
            yield


@dataclass(frozen=True)
class LoadedPart:
    part: Part
    function: Callable[..., Any]

    def call(self, convert: Callable[[Any], Adapted], *arguments: object) -> Adapted:
        """Call the part. `convert` is guarded too, since a lazy result runs the user's code."""
        with self.part.running():
            return convert(self.function(*arguments))

    def wrong_result(self, problem: str) -> UserCodeError:
        return UserCodeError(f"{self.part} {problem}")


def find_part(given: PartOrName, role: Role) -> Part:
    """Find a part and digest it. A named part is imported, but a class is not instantiated."""
    fetch: Callable[[], Any]
    if isinstance(given, str):
        reference = Reference.find(_reference_of(given, role))
        with _reporting_errors(f"Importing the {role.noun} {given}", keep=PrimError):
            value = reference.load()
        found = ObjectDigest(value, package_of(reference.module))
        name, key, fetch = given, digest([found.digest, reference.digest]), reference.load
    else:
        value, name = given, _name_of(given)
        found = ObjectDigest(value)
        key, fetch = found.digest, partial(pickle.loads, _pickled(value, found, role))
    if not callable(value):
        raise PrimError(f"The {role.noun} {name} is neither a function nor a class.")
    cells = {file: linecache.getlines(file) for file in found.files if file in linecache.cache}
    return Part(role, name, key, _takes_device(value), fetch, cells)


def _reference_of(name: str, role: Role) -> str:
    if ":" in name:
        return name
    installed = installed_references(role.entry_points)
    if name not in installed:
        raise PrimError(
            f"There is no {role.noun} {name!r}.{suggestion(name, installed)} Write module:name, "
            f"or install a package that has it in the entry point group {role.entry_points}."
        )
    return installed[name]


def _name_of(value: object) -> str:
    while isinstance(value, partial):
        value = value.func
    return str(getattr(value, "__name__", type(value).__name__))


def _pickled(value: object, found: ObjectDigest, role: Role) -> bytes:
    try:
        return pickle_with_code(value, found.modules)
    except Exception as error:  # A `__reduce__` may raise anything.
        raise PrimError(
            f"The {role.noun} {_name_of(value)} cannot be sent to the workers: {error}. Pass a "
            "class that creates that object in its `__init__`, which runs on each worker."
        ) from error


def _is_class(value: object) -> bool:
    return _is_class(value.func) if isinstance(value, partial) else isinstance(value, type)


def _takes_device(value: Callable[..., Any]) -> bool:
    """Whether it is a class with a `device` parameter, or with one that must be given."""
    return _is_class(value) and any(
        each.name == "device" or (each.default is each.empty and each.kind < each.VAR_POSITIONAL)
        for each in inspect.signature(value).parameters.values()
    )


def _instantiate(kind: Callable[..., Any], device: str) -> Any:
    return kind(device=device) if "device" in inspect.signature(kind).parameters else kind(device)


def _load(adapter: Callable[[LoadedPart], Adapted], part: Part, device: str) -> Adapted:
    return adapter(part.load(device))


@contextmanager
def _reporting_errors(who: str, keep: type[Exception] = UserCodeError) -> Iterator[None]:
    """The traceback goes into the message, which survives the trip from a worker."""
    try:
        yield
    except keep:
        raise
    except (Exception, SystemExit) as error:
        report = traceback.TracebackException.from_exception(error)
        report.stack[:] = [frame for frame in report.stack if not _is_plumbing(frame.filename)]
        raise UserCodeError(f"{who} failed.\n{''.join(report.format()).rstrip()}") from None


def _is_plumbing(file: str) -> bool:
    modules = ("primprep", "primschema")
    ours = any(Path(file).is_relative_to(sys.modules[name].__path__[0]) for name in modules)
    return ours or file.startswith("<frozen ") or Path(file).name in ("contextlib.py", "pkgutil.py")

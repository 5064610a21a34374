"""A user's function, object or class: how it is found, digested, sent to workers and called."""

import hashlib
import inspect
import linecache
import pickle
import sys
import traceback
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import Any, TypeVar

from primprep.engine.backend import Backend
from primprep.engine.code.pickling import pickle_with_code
from primprep.engine.code.reloading import forget_if_edited
from primprep.engine.worker import allowing_subprocesses
from primprep.parts.references import Reference
from primschema._shared.code.modules import package_of
from primschema._shared.code.objects import ObjectDigest
from primschema._shared.plugins import import_object, installed_references
from primschema._shared.suggestions import suggestion
from primschema.errors import PrimError, UserCodeError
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
    device_by_position: bool = False
    """Whether a class's one required parameter gets the device, whatever its name."""


@dataclass(frozen=True)
class Part:
    """A part that has been found and digested. It can be pickled."""

    role: Role
    name: str
    digest: str
    takes_device: bool
    per_media: bool
    fetch: Callable[[], Any] = field(repr=False)
    """Returns the user's object, in any process."""
    cells: dict[str, list[str]] = field(repr=False)
    """The lines of the notebook cells that define it, for tracebacks on workers."""
    late_imports: set[str] = field(repr=False)
    """The user's modules that it imports when it is called."""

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
        forget_if_edited(self.late_imports)
        function = self.fetch()
        if _is_class(function):
            with self.running():
                function = _instantiate(function, device) if self.takes_device else function()
        return LoadedPart(self, function, device)

    @contextmanager
    def running(self) -> Iterator[None]:
        """Run the user's code, and report its errors with their traceback."""
        with allowing_subprocesses(), reporting_errors(str(self)):
            yield


@dataclass(frozen=True)
class LoadedPart:
    part: Part
    function: Callable[..., Any]
    device: str = "cpu"

    def call(self, convert: Callable[[Any], Adapted], *arguments: object) -> Adapted:
        """Call the part. `convert` is guarded too, since a lazy result runs the user's code."""
        with self.part.running():
            return convert(self.function(*arguments))

    def wrong_result(self, problem: str) -> UserCodeError:
        return UserCodeError(f"{self.part} {problem}")


def split_name(given: PartOrName) -> tuple[str, str]:
    """The back end and the argument in "NAME[:ARGUMENT]". An object has neither."""
    name, _, argument = given.partition(":") if isinstance(given, str) else ("", "", "")
    return name, argument


def find_part(given: PartOrName, role: Role, built_in: Sequence[str] = ()) -> Part:
    """Find a part and digest it. A named part is imported, but a class is not instantiated.

    `built_in` lists our own back ends for the role, in case the name is a misspelling of one.
    """
    fetch: Callable[[], Any]
    if split_name(given)[0] == "__main__":  # Workers cannot import a notebook or a script.
        given = import_object(str(given))
    if isinstance(given, str):
        reference = Reference.find(_reference_of(given, role, built_in))
        with reporting_errors(f"Importing the {role.noun} {given}", keep=PrimError):
            try:
                value = reference.load()
            except PrimError as error:
                raise type(error)(f"{error}{suggestion(reference.module, built_in)}") from error
        found = ObjectDigest(value, package_of(reference.module))
        name, key, fetch = given, found.digest + reference.digest, reference.load
    else:
        value, name = given, _name_of(given)
        found = ObjectDigest(value)
        key, fetch = found.digest, partial(pickle.loads, _pickled(value, found, role))
    if not callable(value):
        raise PrimError(f"The {role.noun} {name} is neither a function nor a class.")
    cells = {file: linecache.getlines(file) for file in found.files if file in linecache.cache}
    digest = hashlib.sha256(key.encode()).hexdigest()
    per_media = any(hasattr(each, "per_media") for each in (value, _unwrapped(value)))
    return Part(
        role, name, digest, _takes_device(value, role), per_media, fetch, cells, found.late_imports
    )


def _reference_of(name: str, role: Role, built_in: Sequence[str]) -> str:
    if ":" in name:
        return name
    installed = installed_references(role.entry_points)
    if name not in installed:
        known = [*built_in, *installed]
        choose = f"Choose from {', '.join(known)}, or name" if known else "Name"
        raise PrimError(
            f"There is no such {role.noun} as {name!r}.{suggestion(name, known)} {choose} your "
            "own as module:name."
        )
    return installed[name]


def _unwrapped(value: object) -> object:
    return _unwrapped(value.func) if isinstance(value, partial) else value


def _name_of(value: object) -> str:
    value = _unwrapped(value)
    named: Any = value if hasattr(value, "__name__") else type(value)
    return f"{getattr(named, '__module__', '')}:{named.__name__}"


def _pickled(value: object, found: ObjectDigest, role: Role) -> bytes:
    try:
        return pickle_with_code(value, found.modules)
    except Exception as error:  # A `__reduce__` may raise anything.
        raise PrimError(
            f"The {role.noun} {_name_of(value)} cannot be sent to the workers: {error}. Pass a "
            "class that creates that object in its `__init__`, which runs on each worker."
        ) from error


def _is_class(value: object) -> bool:
    return isinstance(_unwrapped(value), type)


def _takes_device(value: Callable[..., Any], role: Role) -> bool:
    if not _is_class(value):
        return False
    parameters = inspect.signature(value).parameters
    needs_argument = any(
        each.default is each.empty and each.kind < each.VAR_POSITIONAL
        for each in parameters.values()
    )
    return "device" in parameters or (role.device_by_position and needs_argument)


def _instantiate(kind: Callable[..., Any], device: str) -> Any:
    return kind(device=device) if "device" in inspect.signature(kind).parameters else kind(device)


def _load(adapter: Callable[[LoadedPart], Adapted], part: Part, device: str) -> Adapted:
    return adapter(part.load(device))


@contextmanager
def reporting_errors(
    who: str, record: object = None, keep: type[Exception] = UserCodeError
) -> Iterator[None]:
    """Raise UserCodeError for an error in the block. Its message has the traceback."""
    try:
        yield
    except keep:
        raise
    except (Exception, SystemExit) as error:
        report = traceback.TracebackException.from_exception(error)
        report.stack[:] = [frame for frame in report.stack if not _is_plumbing(frame.filename)]
        where = "" if record is None else f"It failed on: {record!s:.1000}"
        raise UserCodeError(f"{who} failed.\n{''.join(report.format())}{where}".rstrip()) from None


def _is_plumbing(file: str) -> bool:
    modules = ("primprep", "primschema")
    ours = any(Path(file).is_relative_to(sys.modules[name].__path__[0]) for name in modules)
    return ours or file.startswith("<frozen ") or Path(file).name in ("contextlib.py", "pkgutil.py")

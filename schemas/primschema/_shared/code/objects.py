"""Digest a live function, class or object: its code, and every value that the code refers to.

A function from a notebook has no source file, and a closure's values are in none. So this reads
bytecode and values. The digest is the same in every process of one Python version. Comments,
docstrings, line numbers and file names do not affect it.
"""

import dis
import inspect
import sys
from collections.abc import Iterator
from functools import cached_property
from importlib.util import resolve_name
from types import CodeType, FunctionType, ModuleType
from typing import Any

import cloudpickle
import xxhash

from primschema._shared.code.modules import is_library, library_version, package_of
from primschema._shared.code.sources import Definition, digest_sources

# Python and pydantic keep these on a class. They hold locations, addresses or caches.
_IGNORED_ATTRIBUTES = {
    "__annotations__", "__dict__", "__doc__", "__firstlineno__", "__module__", "__signature__",
    "__slotnames__", "__weakref__", "_abc_impl", "__pydantic_core_schema__",
    "__pydantic_parent_namespace__", "__pydantic_serializer__", "__pydantic_setattr_handlers__",
    "__pydantic_validator__",
}  # fmt: skip
_JUMPS = {*dis.hasjrel, *dis.hasjabs}


class ObjectDigest:
    """The digest of `value`. Code in the user's own modules and in `package` is followed.

    A library's function or class counts by its name and the library's version.

    Attributes:
        digest: 128 bits, in hex.
        modules: The modules whose code was followed.
        files: The files and notebook cells that hold that code.
        late_imports: The modules that this code imports when it is called.
    """

    def __init__(self, value: object, package: str = "") -> None:
        self.modules: set[str] = set()
        self.files: set[str] = set()
        self.late_imports: set[str] = set()
        self._package = package
        self._hash = xxhash.xxh3_128()
        # Holding each object keeps its id from being given to another.
        self._seen: dict[int, tuple[int, object]] = {}
        self._add(value)
        self.digest = self._hash.hexdigest()

    def _add(self, *values: object) -> None:
        for value in values:
            self._add_value(value)

    def _write(self, kind: str, data: bytes = b"") -> None:
        self._hash.update(f"{kind} {len(data)} ".encode())
        self._hash.update(data)

    def _add_value(self, value: Any) -> None:
        kind = type(value)
        if value is None or kind in (bool, int, float, complex, str):
            self._write("constant", ascii(value).encode())
        elif kind is bytes:
            self._write("bytes", value)
        elif kind is tuple:
            self._write(f"tuple of {len(value)}")
            self._add(*value)
        elif isinstance(value, set | frozenset):
            # The order of a set differs between processes.
            self._write("set")
            self._add(tuple(sorted(map(self._digest_member, value))))
        elif id(value) in self._seen:
            self._write(f"object {self._seen[id(value)][0]}")
        else:
            self._seen[id(value)] = len(self._seen), value
            self._write(kind.__name__)
            self._add(*self._contents(value))

    def _digest_member(self, member: object) -> str:
        outer, seen = self._hash, self._seen
        self._hash, self._seen = xxhash.xxh3_128(), seen if type(member) is str else dict(seen)
        self._add(member)
        digest = self._hash.hexdigest()
        self._hash, self._seen = outer, seen
        return digest

    def _contents(self, value: Any) -> tuple[object, ...]:
        torch = sys.modules.get("torch")
        if type(value) is list:
            return (tuple(value),)
        if type(value) is dict:
            return (tuple(value.items()),)
        if isinstance(value, CodeType):
            return _code_contents(value)
        if isinstance(value, FunctionType):
            return self._function_contents(value)
        if isinstance(value, type):
            return self._class_contents(value)
        if isinstance(value, ModuleType):
            return self._module_contents(value)
        if isinstance(value, cached_property):
            return (value.func,)
        if torch and isinstance(value, torch.Tensor) and value.layout == torch.strided:
            # Pickling a tensor would write its address in memory.
            data = value.detach().cpu().contiguous().view(-1).view(torch.uint8).numpy()
            return str(value.dtype), tuple(value.shape), data.tobytes()
        if callable(value) and "__wrapped__" in getattr(value, "__dict__", ()):
            return type(value), dict(_attributes(value))  # Such as `functools.cache` makes.
        return _pickled_state(value)

    def _follows(self, module: str | None) -> bool:
        follows = not is_library(module) or package_of(module) == self._package
        if follows and module:
            self.modules.add(module)
        return follows

    def _function_contents(self, function: FunctionType) -> tuple[object, ...]:
        # Not `__module__`, which a decorator copies from the function that it wraps.
        module, code = function.__globals__.get("__name__"), function.__code__
        closure = tuple(map(_cell_contents, function.__closure__ or ()))
        attributes = dict(_attributes(function))
        if not self._follows(module):
            return *_library_name(module, code.co_qualname), closure, attributes
        self.files.add(code.co_filename)
        instructions = list(_all_instructions(code))
        names = {
            each.argval for each in instructions if each.opname in ("LOAD_GLOBAL", "LOAD_NAME")
        }
        used = {
            name: function.__globals__[name] for name in sorted(names & function.__globals__.keys())
        }
        imported = _imports(instructions, function.__globals__.get("__package__"))
        sources = digest_sources(imported, [self._package])
        self.late_imports.update(sources.files)
        versions = tuple(map(library_version, sorted(sources.libraries)))
        defaults = function.__defaults__, function.__kwdefaults__
        return code, defaults, closure, attributes, used, sources.digest, versions

    def _class_contents(self, kind: type) -> tuple[object, ...]:
        if not self._follows(kind.__module__):
            return _library_name(kind.__module__, kind.__qualname__)
        return kind.__name__, type(kind), kind.__bases__, dict(_attributes(kind))

    def _module_contents(self, module: ModuleType) -> tuple[object, ...]:
        if not self._follows(module.__name__):
            return _library_name(module.__name__, "")
        return tuple(item for item in _attributes(module) if not item[0].startswith("__"))


def _library_name(module: str | None, name: str) -> tuple[object, ...]:
    return module, name, library_version(package_of(module))


def _attributes(value: object) -> list[tuple[str, object]]:
    return sorted(item for item in vars(value).items() if item[0] not in _IGNORED_ATTRIBUTES)


def _cell_contents(cell: Any) -> object:
    try:
        return cell.cell_contents
    except ValueError:  # The variable has not been assigned yet.
        return None


def _pickled_state(value: Any) -> tuple[object, ...]:
    """What a worker would be sent. An object that cannot be, such as a lock, counts by type."""
    try:
        reduce = cloudpickle.Pickler.dispatch_table.get(type(value))
        reduced = reduce(value) if reduce else value.__reduce_ex__(4)
    except Exception:
        return (type(value),)
    if isinstance(reduced, str):
        return _library_name(getattr(value, "__module__", None), reduced)
    return tuple(tuple(each) if isinstance(each, Iterator) else each for each in reduced)


def _code_contents(code: CodeType) -> tuple[object, ...]:
    """The instructions with their arguments resolved, since a docstring shifts the constants."""
    bytecode: Any = dis.Bytecode(code)
    steps: list[dis.Instruction] = []
    position: dict[int, int] = {}
    for instruction in bytecode:
        position[instruction.offset] = len(steps)
        if instruction.opname not in ("NOP", "EXTENDED_ARG"):  # These depend on the layout.
            steps.append(instruction)

    def argument(step: dis.Instruction) -> object:
        if step.opname == "KW_NAMES":  # Python 3.11 does not resolve a call's keywords.
            return code.co_consts[step.arg or 0]
        return position[step.argval] if step.opcode in _JUMPS else step.argval

    operations = tuple((step.opname, argument(step)) for step in steps)
    handlers = tuple(
        (position.get(entry.start), position.get(entry.end), position.get(entry.target))
        for entry in bytecode.exception_entries
    )
    return tuple(inspect.getargs(code)), code.co_argcount, operations, handlers


def _all_instructions(code: CodeType) -> Iterator[dis.Instruction]:
    yield from dis.get_instructions(code)
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from _all_instructions(constant)


def _imports(instructions: list[dis.Instruction], package: str | None) -> Iterator[Definition]:
    """What a function imports when it runs. Each import is preceded by its level and its names."""
    steps = [step for step in instructions if step.opname != "EXTENDED_ARG"]
    for level, names, step in zip(steps, steps[1:], steps[2:], strict=False):
        if step.opname == "IMPORT_NAME":
            module = resolve_name("." * level.argval + step.argval, package or "__main__")
            yield from (Definition(module, name) for name in names.argval or [""])

"""Digest a definition from its source file, with everything that it uses.

Nothing is imported, so a model's code is digested without loading torch. Comments, docstrings,
layout and unrelated definitions in the same file do not affect the digest.
"""

import ast
from collections import defaultdict
from collections.abc import Iterable, Iterator
from functools import lru_cache
from importlib.util import resolve_name
from pathlib import Path
from typing import NamedTuple

from primschema._shared.code.modules import find_module, is_library, package_of
from primschema.hashing import checksum, digest

_Scope = ast.FunctionDef | ast.AsyncFunctionDef | ast.ClassDef


class Definition(NamedTuple):
    """A name at the top level of a module. With no name, it is the whole module."""

    module: str
    name: str = ""


class SourceDigest(NamedTuple):
    digest: str
    files: dict[str, str]
    """The checksum of each module that was read, by the module's name."""
    libraries: set[str]
    """The top-level packages at which it stopped."""


class _Statement(NamedTuple):
    code: str
    uses: list[Definition]


def digest_sources(roots: Iterable[Definition], packages: Iterable[str] = ()) -> SourceDigest:
    """Follow names through the user's own modules and `packages`, and stop at other libraries."""
    waiting, followed = list(roots), tuple(f"{package}." for package in packages)
    sources: dict[str, tuple[bytes, str]] = {}
    code: dict[Definition, list[str]] = {}
    libraries: set[str] = set()
    while waiting:
        module, name = definition = waiting.pop()
        if definition in code:
            continue
        if not f"{module}.".startswith(followed) and is_library(module):
            libraries.add(package_of(module))
            continue
        if module not in sources:
            sources[module] = _read_module(module)
        by_name = _index(module, *sources[module])
        if name:
            statements = [*by_name.get(name, ()), *by_name.get("", ())]
            if find_module(f"{module}.{name}"):
                waiting.append(Definition(f"{module}.{name}"))
        else:
            statements = [statement for group in by_name.values() for statement in group]
        code[definition] = [statement.code for statement in statements]
        waiting += [used for statement in statements for used in statement.uses]
    found = sorted((definition, text) for definition, text in code.items() if text)
    files = {module: checksum(source) for module, (source, _) in sources.items() if source}
    return SourceDigest(digest(found), files, libraries)


def _read_module(module: str) -> tuple[bytes, str]:
    """Its source, if it has any, and the package that its relative imports start from."""
    spec = find_module(module)
    if spec is None or not spec.origin or not spec.origin.endswith(".py"):
        return b"", ""
    return Path(spec.origin).read_bytes(), spec.parent or ""


@lru_cache(maxsize=512)
def _index(module: str, source: bytes, package: str) -> dict[str, list[_Statement]]:
    """The top-level statements, by the names that they define.

    A statement such as `WORDS.add("red")` may affect anything. It is listed under "".
    """
    by_name: defaultdict[str, list[_Statement]] = defaultdict(list)
    try:
        tree = ast.parse(source)
    except SyntaxError:  # Importing the module reports it, with the file's name.
        return {}
    for node in _WithoutDocstrings().visit(tree).body:
        if isinstance(node, ast.Import | ast.ImportFrom):
            for name, imported in _imports(node, package):
                by_name[name].append(_Statement(":".join(imported), [imported]))
        elif not _is_never_run_on_import(node):
            statement = _Statement(ast.unparse(node), list(_uses(node, module, package)))
            for name in _defined_names(node):
                by_name[name].append(statement)
    return dict(by_name)


def _defined_names(node: ast.stmt) -> list[str]:
    if isinstance(node, _Scope):
        return [node.name]
    if isinstance(node, ast.Assign | ast.AnnAssign):
        targets = node.targets if isinstance(node, ast.Assign) else [node.target]
        return [target.id if isinstance(target, ast.Name) else "" for target in targets]
    return [""]


def _uses(statement: ast.stmt, module: str, package: str) -> Iterator[Definition]:
    for node in ast.walk(statement):
        if isinstance(node, ast.Name):
            yield Definition(module, node.id)
        elif isinstance(node, ast.Import | ast.ImportFrom):
            yield from (imported for _, imported in _imports(node, package))


def _imports(node: ast.Import | ast.ImportFrom, package: str) -> Iterator[tuple[str, Definition]]:
    """Each name that an import binds, and what it refers to."""
    for alias in node.names:
        if isinstance(node, ast.Import):
            yield alias.asname or package_of(alias.name), Definition(alias.name)
        else:
            module = resolve_name("." * node.level + (node.module or ""), package or "__main__")
            name = alias.name.strip("*")
            yield alias.asname or name, Definition(module, name)


def _is_never_run_on_import(node: ast.stmt) -> bool:
    guards = ("__name__ == '__main__'", "TYPE_CHECKING")
    return isinstance(node, ast.If) and not node.orelse and ast.unparse(node.test) in guards


class _WithoutDocstrings(ast.NodeTransformer):
    def visit_Expr(self, node: ast.Expr) -> ast.Expr | None:
        return None if isinstance(node.value, ast.Constant) else node

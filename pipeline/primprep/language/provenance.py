"""Digests of what decides a parser's output: its weights and its code."""

import hashlib
from collections.abc import Iterable
from importlib.util import find_spec
from pathlib import Path

from primschema import PrimError
from primschema.hashing import file_sha256

_SHARED_MODULES = ("plain_text.py", "rules.py", "tokens.py")


def package_folder(name: str) -> Path | None:
    """Where a top-level package is installed, found without importing it."""
    spec = find_spec(name) if name.isidentifier() else None
    return Path(spec.origin).parent if spec and spec.origin else None


def require_package(name: str, remedy: str) -> Path:
    folder = package_folder(name)
    if folder is None:
        raise PrimError(f"The parser needs the {name} package, which is not installed. {remedy}")
    return folder


def files_sha256(files: Iterable[Path]) -> str:
    """One digest of the files' contents, in the order given. Their paths play no part."""
    return hashlib.sha256("".join(map(file_sha256, files)).encode()).hexdigest()


def require_sha256(files: Iterable[Path], expected: str, model: str) -> None:
    """Refuse weights other than those whose digest is in the cache key and the manifest."""
    try:
        same = files_sha256(files) == expected
    except OSError as error:
        raise PrimError(
            f"Cannot read {error.filename}: {error.strerror}. The files of {model} must be at the "
            "same path for every worker."
        ) from None
    if not same:
        raise PrimError(
            f"The files of {model} are not those that the build began with. Give every worker "
            "the same ones, and run the build again."
        )


def code_sha256(subpackage: str) -> str:
    """One digest of a back end's folder and of the modules that all back ends share.

    The manifest records it, so that two datasets show whether one parser made both.
    """
    root = Path(__file__).parent
    own = sorted((root / subpackage).rglob("*.py"))
    return files_sha256([*own, *(root / name for name in _SHARED_MODULES)])

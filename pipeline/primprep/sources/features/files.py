"""Digest feature files, keep them open between reads, and notice if they change."""

import os
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple, Protocol, Self, TypeVar, cast

from primprep.sources.files.digests import digest_each
from primschema.errors import PrimError
from primschema.hashing import file_sha256

# Enough for GQA, whose objects are spread over 16 files in no order.
_KEPT_OPEN = 32


class FeatureFile(NamedTuple):
    path: Path
    size: int
    modified: int

    @classmethod
    def at(cls, path: Path) -> Self:
        try:
            status = path.stat()
        except OSError as error:
            raise PrimError(f"{path} cannot be read ({error.strerror}). Put it back.") from None
        return cls(path, status.st_size, status.st_mtime_ns)

    def require_unchanged(self) -> None:
        """Raise if the file has changed since it was digested, as the cache key would be wrong."""
        if self.at(self.path) != self:
            raise PrimError(f"{self.path} changed during the build. Run the command again.")


def digest_files(files: list[FeatureFile]) -> dict[FeatureFile, str]:
    digests = digest_each([file.path for file in files], file_sha256, "features")
    return dict(zip(files, digests, strict=True))


class _Closable(Protocol):
    def close(self) -> None: ...


class _Held(NamedTuple):
    file: FeatureFile
    process: int
    handle: _Closable


_Handle = TypeVar("_Handle", bound=_Closable)
_lock = threading.Lock()
# The least recently used comes first.
_handles: dict[Path, _Held] = {}


@contextmanager
def kept_open(file: FeatureFile, open_path: Callable[[Path], _Handle]) -> Iterator[_Handle]:
    """A container's handle, for one thread at a time. Opening one can take seconds."""
    with _lock:
        held = _handles.pop(file.path, None)
        # Reopen after a fork, or the two processes would share a file offset.
        if held and (held.file, held.process) != (file, os.getpid()):
            held.handle.close()
            held = None
        _handles[file.path] = held = held or _Held(file, os.getpid(), open_path(file.path))
        if len(_handles) > _KEPT_OPEN:
            _handles.pop(next(iter(_handles))).handle.close()
        yield cast(_Handle, held.handle)


def release(file: FeatureFile) -> None:
    with _lock:
        if held := _handles.pop(file.path, None):
            held.handle.close()

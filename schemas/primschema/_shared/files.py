"""Files that appear whole or not at all."""

import errno
import os
import time
import uuid
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from primschema.errors import PrimError
from primschema.storage import as_url

_NO_ROOM = (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)
_LOOKING_PAUSES_SECONDS = (0, 0.5, 2, 8)


class NoRoomError(PrimError, OSError):
    """A disk or a quota is full."""


@contextmanager
def atomic_path(path: Path) -> Iterator[Path]:
    """Yield a path to write to, which replaces `path` only if the block succeeds."""
    refuse_url(path)
    partial = path.with_name(f".{path.name}.{uuid.uuid4().hex}.partial")
    with writing_to(path):
        path.parent.mkdir(parents=True, exist_ok=True)
        try:
            yield partial
            with partial.open("rb+") as file:
                os.fsync(file.fileno())
            partial.replace(path)
        finally:
            partial.unlink(missing_ok=True)


def refuse_url(path: Path, role: str = "The output") -> None:
    """Ask before resolving a path, which would make a URL a folder below the current one."""
    if url := as_url(path):
        raise PrimError(
            f"{role} {url} is a URL, which can be read but not written. Write to a local or "
            "shared file system, and upload the result."
        )


@contextmanager
def writing_to(place: Path) -> Iterator[None]:
    """Say where there is no room, which the system's error for a failed write does not."""
    try:
        yield
    except OSError as error:
        if error.errno not in _NO_ROOM:
            raise
        raise NoRoomError(
            f"No room to write {error.filename or place} ({os.strerror(error.errno)}). Free some "
            "space there or choose another place, and run the command again."
        ) from error


def appears(path: Path) -> bool:
    """Whether a file that another machine has written is here, given time to show."""
    for pause in _LOOKING_PAUSES_SECONDS:
        if path.exists():
            return True
        time.sleep(pause)
        # NFS remembers that a name was absent until its folder is opened again.
        with suppress(OSError):
            os.scandir(path.parent).close()
    return path.exists()

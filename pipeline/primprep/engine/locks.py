"""Locks that many builds can share, and that the kernel frees however a process ends."""

import fcntl
import os
import weakref
from pathlib import Path

LOCK_NAME = ".lock"


class FolderLock:
    """A lock on a folder, held until it is released or garbage-collected.

    Taking a shared lock waits. Taking an exclusive one raises BlockingIOError if the folder is in
    use. The holder of an exclusive lock may delete the folder.
    """

    def __init__(self, folder: Path, *, shared: bool) -> None:
        path = folder / LOCK_NAME
        access = os.O_RDONLY if shared else os.O_RDWR
        while True:
            folder.mkdir(parents=True, exist_ok=True)
            try:
                descriptor = os.open(path, access | os.O_CREAT, 0o666)
            except FileNotFoundError:
                if folder.exists():
                    raise
                continue  # Pruned just now.
            self.release = weakref.finalize(self, os.close, descriptor)
            try:
                fcntl.flock(descriptor, fcntl.LOCK_SH if shared else fcntl.LOCK_EX | fcntl.LOCK_NB)
                if os.path.samestat(os.fstat(descriptor), path.stat()):
                    return
            except FileNotFoundError:
                pass  # Pruned while this waited.
            except OSError:
                self.release()
                raise
            self.release()

    def __enter__(self) -> None:
        pass

    def __exit__(self, *exception: object) -> None:
        self.release()

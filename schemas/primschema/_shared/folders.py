"""Write a folder under a hidden name and a lock, and move it into place once it is complete."""

import shutil
import uuid
from collections.abc import Callable, Collection, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple

from filelock import FileLock, Timeout

from primschema._shared.files import refuse_url, writing_to
from primschema.errors import PrimError

# File managers leave these in any folder that they show.
_IGNORED_FILES = {".DS_Store", "Thumbs.db"}


class FolderKind(NamedTuple):
    writer: str
    """What writes it, for messages: "build"."""
    content: str
    """What it holds, for messages: "a readable dataset"."""
    own_files: Callable[[Path], Collection[str]]
    """Gives the paths within an existing folder that may be deleted with it."""
    in_place: bool = False
    """Whether the folder is also the input, so that the user cannot choose another."""

    def named(self, out: Path) -> str:
        return str(out) if self.in_place else f"`out=` {out}"

    def remedy(self, action: str) -> str:
        return f"{action}." if self.in_place else f"{action}, or choose another `out=`."


@contextmanager
def replacing_folder(out: Path, kind: FolderKind) -> Iterator[Path]:
    """Yield an empty folder, which becomes `out` if the block succeeds."""
    refuse_url(out, "`out=`")
    out = out.resolve()
    if out.is_mount() or out == Path.cwd():
        raise PrimError(
            f"{kind.named(out)} is the current folder or a mount point, which cannot be replaced. "
            + ("Work from the folder above it." if kind.in_place else "Name a folder below it.")
        )
    building, retired, lock_file = (
        out.with_name(f".{out.name}.{role}") for role in ("building", "retired", "lock")
    )
    try:
        with writing_to(out):
            out.parent.mkdir(parents=True, exist_ok=True)
            lock = FileLock(lock_file).acquire(blocking=False)
    except Timeout:
        raise PrimError(
            f"Another {kind.writer} is writing {out}. {kind.remedy('Wait for it to end')}"
        ) from None

    with lock, writing_to(out):
        try:
            _clean_up(out, building, retired)
            _refuse_other_files(out, kind)
            # A unique name, since a cluster's workers may still be writing for a killed build.
            folder = building / uuid.uuid4().hex
            folder.mkdir(parents=True)
            yield folder
            # A build can take hours, and files may have been put there meanwhile.
            _refuse_other_files(out, kind)
            if out.exists():
                out.rename(retired)
            folder.rename(out)
        finally:
            _clean_up(out, building, retired)


def _clean_up(out: Path, building: Path, retired: Path) -> None:
    """Delete temporary folders. If a writer stopped between its renames, restore the old one."""
    # A job script's `mkdir -p` may have made an empty one since.
    if retired.exists() and building.exists() and not (out.is_file() or any(out.glob("*"))):
        retired.rename(out)
    # Workers may still be writing there. The next build deletes what they add.
    shutil.rmtree(building, ignore_errors=True)
    if retired.exists():
        shutil.rmtree(retired)


def _refuse_other_files(out: Path, kind: FolderKind) -> None:
    if not out.exists():
        return
    if not out.is_dir():
        raise PrimError(f"`out=` {out} is a file. Name a new or empty folder.")
    ours = kind.own_files(out)
    others = sorted(
        name
        for path in out.rglob("*")
        if (path.is_symlink() or not path.is_dir())
        and path.name not in _IGNORED_FILES
        and (name := path.relative_to(out).as_posix()) not in ours
    )
    if others:
        raise PrimError(
            f"{kind.named(out)} holds {len(others):,} file(s) that are not part of {kind.content}, "
            f"such as {others[0]}, and the whole folder would be replaced. "
            + kind.remedy("Move them")
        )

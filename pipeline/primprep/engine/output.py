"""Build a dataset in a hidden folder, under a lock, and move it into place once it is complete."""

import shutil
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from filelock import FileLock, Timeout

from primprep.engine.remote_call import SAME_PATHS
from primschema._shared.files import appears, refuse_url, writing_to
from primschema.errors import DatasetError, PrimError
from primschema.manifest import MANIFEST_NAME, Manifest

# File managers leave these in any folder that they show.
_IGNORED_FILES = {".DS_Store", "Thumbs.db"}


@contextmanager
def replacing_dataset(out: Path) -> Iterator[Path]:
    """Yield an empty folder, which becomes `out` if the block succeeds."""
    refuse_url(out, "`out=`")
    out = out.resolve()
    if out.is_mount() or out == Path.cwd():
        raise PrimError(
            f"`out=` {out} is the current folder or a mount point, which a build cannot replace. "
            "Name a folder below it."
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
            f"Another build is writing {out}. Wait for it to end, or choose another `out=`."
        ) from None

    with lock, writing_to(out):
        try:
            _clean_up(out, building, retired)
            _refuse_other_files(out)
            # A unique name, since a cluster's workers may still be writing for a killed build.
            folder = building / uuid.uuid4().hex
            folder.mkdir(parents=True)
            yield folder
            _require_complete(folder)
            # A build can take hours, and files may have been put there meanwhile.
            _refuse_other_files(out)
            if out.exists():
                out.rename(retired)
            folder.rename(out)
        finally:
            _clean_up(out, building, retired)


def _clean_up(out: Path, building: Path, retired: Path) -> None:
    """Delete temporary folders. If a build stopped between its renames, restore the old dataset."""
    # A job script's `mkdir -p` may have made an empty one since.
    if retired.exists() and building.exists() and not (out.is_file() or any(out.glob("*"))):
        retired.rename(out)
    # Workers may still be writing there. The next build deletes what they add.
    shutil.rmtree(building, ignore_errors=True)
    if retired.exists():
        shutil.rmtree(retired)


def _require_complete(folder: Path) -> None:
    """Check that the files which the workers reported are visible from this machine."""
    manifest = Manifest.from_json((folder / MANIFEST_NAME).read_bytes(), MANIFEST_NAME)
    for name, file in manifest.files.items():
        if not appears(folder / name) or (folder / name).stat().st_size != file.size:
            raise PrimError(f"{folder / name} is not here as it was written. {SAME_PATHS}")


def _refuse_other_files(out: Path) -> None:
    if not out.exists():
        return
    if not out.is_dir():
        raise PrimError(f"`out=` {out} is a file. Name a new or empty folder.")
    try:
        manifest = Manifest.from_json((out / MANIFEST_NAME).read_bytes(), MANIFEST_NAME)
        ours = {MANIFEST_NAME, *manifest.files}
    except (FileNotFoundError, DatasetError):
        ours = set()
    others = sorted(
        name
        for path in out.rglob("*")
        if (path.is_symlink() or not path.is_dir())
        and path.name not in _IGNORED_FILES
        and (name := path.relative_to(out).as_posix()) not in ours
    )
    if others:
        raise PrimError(
            f"`out=` {out} holds {len(others):,} file(s) that are not part of a readable dataset, "
            f"such as {others[0]}, and a build replaces the whole folder. Move them, or choose "
            "another `out=`."
        )

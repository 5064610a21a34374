"""List and prune the cache. Only files that are named like cache entries are ever deleted."""

import json
import math
import os
import time
from contextlib import nullcontext, suppress
from dataclasses import dataclass
from datetime import UTC, datetime
from pathlib import Path

from primprep.engine.cache import DIGEST, ENTRY, FINGERPRINT_NAME, MARKER_NAME, PARTIAL
from primprep.engine.locks import LOCK_NAME, FolderLock
from primschema._shared.console import warn
from primschema.errors import PrimError

_SECONDS_A_DAY = 24 * 60 * 60

_Files = dict[Path, os.stat_result]


@dataclass(frozen=True)
class CacheUse:
    """The entries of one stage with one fingerprint. `bytes` includes half-written files."""

    stage: str
    fingerprint: str
    model: str | None
    entries: int
    bytes: int
    last_used: datetime


def list_cache(root: Path) -> list[CacheUse]:
    return [_use(folder, files) for folder in _entry_folders(root) if (files := _files(folder))]


def prune_cache(
    root: Path, *, older_than_days: float | None, stage: str | None, dry_run: bool
) -> list[CacheUse]:
    """Delete entries, and return what was deleted. None means any age, or any stage.

    Half-written files are always deleted. Entries that a running build uses are kept, with a
    warning.
    """
    folders = _entry_folders(root)
    stages = sorted({folder.parent.name for folder in folders})
    if stage is not None and stages and stage not in stages:
        raise PrimError(f"The cache {root} has no stage {stage!r}; it has {', '.join(stages)}.")
    cutoff = math.inf if older_than_days is None else time.time() - older_than_days * _SECONDS_A_DAY

    removed = []
    for folder in folders:
        if stage not in (None, folder.parent.name):
            continue
        try:
            removed.append(_prune(folder, cutoff, dry_run))
        except BlockingIOError:
            warn(f"A running build uses {folder}, which is left as it is.")
    return [use for use in removed if use]


def _prune(folder: Path, cutoff: float, dry_run: bool) -> CacheUse | None:
    if not _files(folder):  # It may not be the cache's folder, so leave no lock file in it.
        return None
    # With no lock file, no build is running. A dry run must not create one.
    unlocked = dry_run and not (folder / LOCK_NAME).exists()
    with nullcontext() if unlocked else FolderLock(folder, shared=False):
        files = _files(folder)
        stale = {
            path: status
            for path, status in files.items()
            if status.st_mtime < cutoff or PARTIAL.fullmatch(path.name)
        }
        use = _use(folder, stale) if stale else None
        if stale and not dry_run:
            emptied = [folder / FINGERPRINT_NAME, folder / LOCK_NAME] if stale == files else []
            for path in [*stale, *emptied]:
                path.unlink(missing_ok=True)
    if not dry_run:
        with suppress(OSError):  # It still holds something.
            folder.rmdir()
        with suppress(OSError):
            (folder.parent.parent / MARKER_NAME).touch()
    return use


def _entry_folders(root: Path) -> list[Path]:
    if not root.exists():
        return []
    digested = [
        folder
        for folder in sorted(root.glob("*/*/"))
        if DIGEST.fullmatch(folder.name) and not folder.is_symlink()
    ]
    folders = [f for f in digested if (f / LOCK_NAME).exists() or (f / FINGERPRINT_NAME).exists()]
    ours = (
        folders or (root / MARKER_NAME).exists() or any(f.parent.name == "sample" for f in digested)
    )
    if not root.is_dir() or (not ours and any(root.iterdir())):
        raise PrimError(f"{root} is not a primprep cache. Name the folder that builds use.")
    return folders


def _files(folder: Path) -> _Files:
    files = {}
    for path in folder.glob("*"):
        if ENTRY.fullmatch(path.name) or PARTIAL.fullmatch(path.name):
            with suppress(FileNotFoundError):  # A running build renames its partial files.
                files[path] = path.lstat()
    return files


def _use(folder: Path, files: _Files) -> CacheUse:
    try:
        model = json.loads((folder / FINGERPRINT_NAME).read_bytes())["model"]["name"]
    except (OSError, ValueError, KeyError, TypeError):
        model = None
    return CacheUse(
        stage=folder.parent.name,
        fingerprint=folder.name,
        model=model,
        entries=sum(bool(ENTRY.fullmatch(path.name)) for path in files),
        bytes=sum(status.st_size for status in files.values()),
        last_used=datetime.fromtimestamp(max(s.st_mtime for s in files.values()), UTC),
    )

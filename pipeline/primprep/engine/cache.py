"""The cache of results: CACHE/<stage>/<digest of its fingerprint>/<digest of the rows>.arrow."""

import json
import os
import re
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

import pyarrow as pa
import xxhash

from primprep.engine.locks import FolderLock
from primschema._shared.files import atomic_path
from primschema.hashing import digest

MARKER_NAME = ".primprep-cache"
FINGERPRINT_NAME = "recipe.json"  # As in the first release, whose caches must still be prunable.
DIGEST = re.compile(r"[0-9a-f]{32}")
ENTRY = re.compile(rf"{DIGEST.pattern}\.arrow")
PARTIAL = re.compile(rf"\.({ENTRY.pattern}|{FINGERPRINT_NAME})\.{DIGEST.pattern}\.partial")
_CHECKSUM_BYTES = 16


def default_cache() -> Path:
    if chosen := os.environ.get("PRIMPREP_CACHE"):
        return Path(chosen)
    return Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "primprep"


def write_entry(path: Path, table: pa.Table) -> None:
    """Write an Arrow file followed by its checksum, so that one rename commits both."""
    sink = pa.BufferOutputStream()
    with pa.ipc.new_file(sink, table.schema) as writer:
        writer.write_table(table)
    data = sink.getvalue()
    with atomic_path(path) as partial, partial.open("wb") as file:
        file.write(data)
        file.write(xxhash.xxh3_128_digest(data))


def read_entry(path: Path) -> pa.Table:
    """Map an entry into memory: only the columns and rows that are used get read."""
    with pa.memory_map(str(path)) as file:
        return pa.ipc.open_file(file.read_buffer()[:-_CHECKSUM_BYTES]).read_all()


def is_intact(path: Path) -> bool:
    try:
        data = memoryview(path.read_bytes())
    except OSError:  # Absent, or on a failing part of the disk.
        return False
    return xxhash.xxh3_128_digest(data[:-_CHECKSUM_BYTES]) == data[-_CHECKSUM_BYTES:]


class StageCache:
    """The entries of one stage with one fingerprint."""

    def __init__(self, root: Path, stage: str, fingerprint: dict[str, Any]) -> None:
        self._root = root
        self._fingerprint = fingerprint
        self._folder = root / stage / digest(fingerprint)

    def entry(self, keys: Sequence[str]) -> Path:
        return self._folder / f"{digest(keys)}.arrow"

    def lock(self) -> FolderLock | None:
        """Protect these entries from pruning, and delete files that killed builds left unfinished.

        Returns None if the cache is read-only, or its file system has no locks.
        """
        with suppress(OSError), FolderLock(self._folder, shared=False):
            for path in self._folder.iterdir():
                if PARTIAL.fullmatch(path.name):
                    path.unlink(missing_ok=True)
        try:
            return FolderLock(self._folder, shared=True)
        except OSError:
            return None

    def mark_used(self, entries: Sequence[Path]) -> None:
        """Update the files' modification times, which pruning takes as their last use."""
        for path in [self._folder / FINGERPRINT_NAME, *entries]:
            with suppress(OSError):
                os.utime(path)

    def explain_miss(self, entries: Sequence[Path]) -> str:
        """Say why these entries cannot be reused. Call it before `prepare`."""
        if any(entry.exists() for entry in entries):
            return "damaged cache entries"
        if any(self._folder.glob("*.arrow")):
            return "inputs not yet in the cache"
        others = [
            path
            for path in self._folder.parent.glob(f"*/{FINGERPRINT_NAME}")
            if path.parent != self._folder
        ]
        if not others:
            return "nothing cached yet"
        try:
            latest = json.loads(max(others, key=lambda path: path.stat().st_mtime).read_bytes())
        except (OSError, ValueError):
            return "cached only with other settings"
        return "changed " + ", ".join(_differences(latest, self._fingerprint))

    def prepare(self) -> None:
        with atomic_path(self._folder / FINGERPRINT_NAME) as partial:
            partial.write_text(json.dumps(self._fingerprint, indent=2))
        with suppress(PermissionError):
            (self._root / MARKER_NAME).touch()


def _differences(old: dict[str, Any], new: dict[str, Any]) -> list[str]:
    changed: list[str] = []
    for key in sorted(old.keys() | new.keys()):
        before, after = old.get(key), new.get(key)
        if key == "model" and before and after:
            same_model = before["name"] == after["name"]
            changed += _differences(before, after) if same_model else [key]
        elif key == "weights_sha256" and before != after and "part" in new["options"]:
            changed.append("code")  # A user's part is digested whole.
        elif before != after:
            changed.append(key.removesuffix("_sha256"))
    return changed

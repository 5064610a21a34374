"""The content-keyed cache: CACHE/<stage>/<digest of the recipe>/<digest of the rows>.arrow."""

import json
import os
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import pyarrow as pa
import xxhash

from primschema.hashing import digest
from primschema.support.files import atomic_path

_RECIPE_NAME = "recipe.json"
_CHECKSUM_BYTES = 16


def default_cache() -> Path:
    if chosen := os.environ.get("PRIMPREP_CACHE"):
        return Path(chosen)
    return Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "primprep"


def write_entry(path: Path, table: pa.Table) -> None:
    """An entry is an Arrow file followed by its checksum, so that one rename commits both."""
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
    except FileNotFoundError:
        return False
    return xxhash.xxh3_128_digest(data[:-_CHECKSUM_BYTES]) == data[-_CHECKSUM_BYTES:]


class StageCache:
    """The entries of one stage under one recipe."""

    def __init__(self, root: Path, stage: str, recipe: dict[str, Any]) -> None:
        self._recipe = recipe
        self._folder = root / stage / digest(recipe)

    def entry(self, keys: Sequence[str]) -> Path:
        return self._folder / f"{digest(keys)}.arrow"

    def explain_miss(self, entries: Sequence[Path]) -> str:
        """Why these entries cannot be reused. Ask before `mark_used`."""
        if any(entry.exists() for entry in entries):
            return "damaged cache entries"
        if any(self._folder.glob("*.arrow")):
            return "inputs not yet in the cache"
        others = [
            path
            for path in self._folder.parent.glob(f"*/{_RECIPE_NAME}")
            if path.parent != self._folder
        ]
        if not others:
            return "nothing cached yet"
        try:
            latest = json.loads(max(others, key=lambda path: path.stat().st_mtime).read_bytes())
        except (OSError, ValueError):
            return "cached only with other settings"
        return "changed " + ", ".join(_differences(latest, self._recipe))

    def mark_used(self) -> None:
        with atomic_path(self._folder / _RECIPE_NAME) as partial:
            partial.write_text(json.dumps(self._recipe, indent=2))


def _differences(old: dict[str, Any], new: dict[str, Any]) -> list[str]:
    changed: list[str] = []
    for key in sorted(old.keys() | new.keys()):
        before, after = old.get(key), new.get(key)
        if key == "model" and before and after:
            same_model = before["name"] == after["name"]
            changed += _differences(before, after) if same_model else [key]
        elif before != after:
            changed.append(key.removesuffix("_sha256"))
    return changed

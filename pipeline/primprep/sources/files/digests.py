"""Digest many files at once."""

from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from primschema._shared.console import progress

_READING_THREADS = 8
# Each future takes 2 kB, so files are submitted in chunks.
_FILES_AT_ONCE = 2048


def digest_each(paths: Sequence[Path], digest: Callable[[Path], str], label: str) -> Iterator[str]:
    with ThreadPoolExecutor(_READING_THREADS) as pool, progress(label, len(paths)) as advance:
        for start in range(0, len(paths), _FILES_AT_ONCE):
            for result in pool.map(digest, paths[start : start + _FILES_AT_ONCE]):
                advance(1)
                yield result

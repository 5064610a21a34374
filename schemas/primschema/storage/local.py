"""A dataset in a local folder. Arrays are read straight into their buffers."""

import os
from collections import defaultdict
from collections.abc import Iterator, Sequence
from io import FileIO
from itertools import accumulate
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from primschema.storage.base import CHUNK_BYTES, Span, Storage

_ALIGNMENT = 64


class LocalStorage(Storage):
    def __init__(self, folder: str) -> None:
        self.root = os.path.normpath(Path(folder).expanduser().absolute())

    @property
    def filesystem(self) -> Any:
        from fsspec.implementations.local import LocalFileSystem

        return LocalFileSystem()

    def read(self, path: str, size: int = 0) -> bytes:
        return Path(path).read_bytes()

    def read_spans(self, spans: Sequence[Span]) -> list[NDArray[np.uint8]]:
        buffers = _allocate([span.size for span in spans])
        for path, positions in _by_file(spans).items():
            with FileIO(path) as file:
                for position in positions:
                    _, offset, size = spans[position]
                    file.seek(offset)
                    if (filled := file.readinto(buffers[position].data)) < size:
                        buffers[position] = _fill(buffers[position], file, filled)
        return buffers

    def read_ends(
        self, spans: Sequence[Span], arrays: Sequence[NDArray[Any]]
    ) -> list[bytes] | None:
        starts = [b""] * len(spans)
        for path, positions in _by_file(spans).items():
            with FileIO(path) as file:
                for position in positions:
                    (_, offset, size), array = spans[position], arrays[position]
                    file.seek(offset)
                    starts[position] = start = file.read(max(size - array.nbytes, 0))
                    if len(start) + file.readinto(array.data) != size or size < array.nbytes:
                        return None
        return starts

    def chunks(self, path: str, size: int) -> Iterator[bytes]:
        with FileIO(path) as file:
            while chunk := file.read(CHUNK_BYTES):
                yield chunk

    def names_in(self, folder: str) -> list[str]:
        try:
            return sorted(path.name for path in Path(folder).iterdir())
        except (FileNotFoundError, NotADirectoryError, PermissionError):
            return []


def _by_file(spans: Sequence[Span]) -> dict[str, list[int]]:
    positions = defaultdict(list)
    for position, span in enumerate(spans):
        positions[span.path].append(position)
    return positions


def _allocate(sizes: list[int]) -> list[NDArray[np.uint8]]:
    """Buffers cut from one block. Allocating each apart would take longer than the reads."""
    *starts, total = accumulate((size + -size % _ALIGNMENT for size in sizes), initial=0)
    block = np.empty(total, np.uint8)
    return [block[start : start + size] for start, size in zip(starts, sizes, strict=True)]


def _fill(buffer: NDArray[np.uint8], file: FileIO, filled: int) -> NDArray[np.uint8]:
    """Read until the buffer is full or the file ends. Network file systems give short reads."""
    while filled < len(buffer):
        if not (more := file.readinto(buffer.data[filled:])):
            return buffer[:filled]
        filled += more
    return buffer

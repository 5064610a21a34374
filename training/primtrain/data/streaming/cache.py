"""Local copies of the blocks of a dataset's tars, within a size limit."""

import os
from collections import defaultdict
from collections.abc import Iterable, Sequence
from pathlib import Path

import numpy as np
from filelock import FileLock
from webdataset.cache import LRUCleanup

from primschema import Dataset
from primschema._shared.files import refuse_url, writing_to
from primschema.hashing import digest
from primschema.storage import Span
from primtrain.data.streaming.fetching import Bytes

BLOCK_BYTES = 4 << 20
_BLOCKS_AT_ONCE = 32


class BlockCache:
    """Any number of processes and datasets can share one. The least recently used blocks go first.

    A block is named after its tar's digest, so a dataset that was rebuilt never meets old blocks.
    """

    def __init__(self, dataset: Dataset, folder: str | os.PathLike[str], limit: int) -> None:
        refuse_url(Path(folder), "The cache")
        # Its own folder, since making room deletes any file there.
        self._folder = Path(folder).expanduser().absolute() / "primtrain-blocks"
        self._limit = limit
        self._storage = dataset.storage
        self._files = {dataset.path(name): file for name, file in dataset.manifest.files.items()}

    def read_spans(self, spans: Sequence[Span]) -> list[Bytes]:
        buffers = [np.empty(span.size, np.uint8) for span in spans]
        wanted: defaultdict[Span, list[tuple[int, Bytes]]] = defaultdict(list)
        for (path, offset, size), buffer in zip(spans, buffers, strict=True):
            for start in range(offset - offset % BLOCK_BYTES, offset + size, BLOCK_BYTES):
                block = Span(path, start, min(BLOCK_BYTES, self._files[path].size - start))
                part = buffer[max(start - offset, 0) : start + BLOCK_BYTES - offset]
                wanted[block].append((max(offset - start, 0), part))

        absent = [block for block, parts in wanted.items() if not self._load(block, parts)]
        for first in range(0, len(absent), _BLOCKS_AT_ONCE):
            blocks = absent[first : first + _BLOCKS_AT_ONCE]
            fetched = dict(zip(blocks, self._storage.read_spans(blocks), strict=True))
            if any(len(data) < block.size for block, data in fetched.items()):
                return self._storage.read_spans(spans)  # The caller will report the cut.
            for block, data in fetched.items():
                for offset, part in wanted[block]:
                    part[:] = data[offset : offset + len(part)]
            self._store(fetched)
        return buffers

    def forget(self, paths: Iterable[str]) -> None:
        for path in paths:
            for block in self._folder.glob(f"{self._prefix(path)}-*"):
                block.unlink(missing_ok=True)

    def _load(self, block: Span, parts: list[tuple[int, Bytes]]) -> bool:
        try:
            with self._path(block).open("rb") as file:
                for offset, part in parts:
                    file.seek(offset)
                    if file.readinto(part.data) < len(part):
                        return False
            os.utime(self._path(block))
        except FileNotFoundError:
            return False
        return True

    def _store(self, blocks: dict[Span, Bytes]) -> None:
        room, kept = self._limit, {}
        for block, data in blocks.items():
            if block.size <= room:
                room, kept[block] = room - block.size, data
        with writing_to(self._folder):
            self._folder.mkdir(parents=True, exist_ok=True)
            with FileLock(self._folder.with_suffix(".lock")):
                LRUCleanup(self._folder, room, os.path.getmtime, interval=None).cleanup()
                for block, data in kept.items():
                    (self._folder / "partial").write_bytes(data.data)
                    (self._folder / "partial").replace(self._path(block))

    def _prefix(self, path: str) -> str:
        return digest([self._files[path].sha256, BLOCK_BYTES])

    def _path(self, block: Span) -> Path:
        return self._folder / f"{self._prefix(block.path)}-{block.offset}"

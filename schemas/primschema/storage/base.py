"""The interface through which the reader gets a dataset's files."""

from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

CHUNK_BYTES = 4 << 20


class Span(NamedTuple):
    path: str
    offset: int
    size: int


class Storage(ABC):
    """A folder of files. It keeps nothing open, so it can be pickled and forked.

    A missing file raises FileNotFoundError with its `filename`. No method checks content.
    """

    root: str
    """The full path or URL that was opened. All paths are in this form."""

    @property
    @abstractmethod
    def filesystem(self) -> Any:
        """The fsspec file system, for use in this process."""

    @abstractmethod
    def read(self, path: str, size: int = 0) -> bytes:
        """A whole file, which should have `size` bytes if that is given."""

    @abstractmethod
    def read_spans(self, spans: Sequence[Span]) -> list[NDArray[np.uint8]]:
        """Each span's bytes, as a writable array, which is short if the file ends too soon."""

    def read_ends(
        self, spans: Sequence[Span], arrays: Sequence[NDArray[Any]]
    ) -> list[bytes] | None:
        """Fill each array with the end of its span, and give the bytes before that.

        None means that it did not: use `read_spans`. Only a storage that saves a copy offers this.
        """
        return None

    @abstractmethod
    def chunks(self, path: str, size: int) -> Iterator[bytes]:
        """A file in chunks. If it is longer than `size`, more than `size` bytes are given."""

    @abstractmethod
    def names_in(self, folder: str) -> list[str]:
        """The names directly in a folder, or none if it is absent or cannot be listed."""

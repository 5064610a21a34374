"""What the reader needs of a place that holds files."""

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
    """It holds nothing open, so it can be pickled and forked.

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
        """Each span's bytes, writable; fewer of them where the file ends too soon."""

    @abstractmethod
    def chunks(self, path: str, size: int) -> Iterator[bytes]:
        """A file that should have `size` bytes, in order. A longer one gives more than that."""

    @abstractmethod
    def names_in(self, folder: str) -> list[str]:
        """What lies directly in a folder; nothing if it is absent or cannot be listed."""

"""Results that are matrices, kept in the cache without passing through Python lists."""

from collections.abc import Sequence
from functools import lru_cache
from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import ArrayLike, NDArray

from primprep.engine.cache import read_entry
from primprep.engine.results import Address

_OPEN_ENTRIES = 256


def matrix_columns(matrices: Sequence[NDArray[Any]]) -> dict[str, pa.Array]:
    """Columns for matrices of one type and any shapes."""
    offsets = np.cumsum([0, *(matrix.size for matrix in matrices)])
    values = np.concatenate([matrix.ravel() for matrix in matrices])
    return {
        "values": pa.LargeListArray.from_arrays(offsets, pa.array(values)),
        "shape": pa.array([matrix.shape for matrix in matrices], pa.list_(pa.int64())),
    }


def unit_rows(matrix: ArrayLike) -> NDArray[np.float32]:
    """Each row scaled to a length of 1, in float32. A row of zeros stays as it is."""
    rows = np.asarray(matrix, np.float32)
    lengths = np.linalg.norm(rows, axis=1, keepdims=True)
    return np.asarray(rows / np.where(lengths, lengths, 1), np.float32)


class MatrixReader:
    """Reads the matrix at an address, as a view of the cache file."""

    def __init__(self) -> None:
        self._open_entry = lru_cache(_OPEN_ENTRIES)(read_entry)

    def __call__(self, address: Address) -> NDArray[Any]:
        table = self._open_entry(address.entry)
        values: NDArray[Any] = table["values"][address.row].values.to_numpy()
        return values.reshape(table["shape"][address.row].as_py())

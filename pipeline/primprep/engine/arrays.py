"""Matrices of one width and any height as a cached column, without passing through lists."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from primprep.engine.cache import read_entry
from primprep.engine.results import Address


def matrix_column(matrices: Sequence[NDArray[Any]]) -> pa.Array:
    stacked = np.concatenate(matrices)
    rows = pa.FixedSizeListArray.from_arrays(pa.array(stacked.ravel()), stacked.shape[1])
    return pa.LargeListArray.from_arrays(np.cumsum([0, *map(len, matrices)]), rows)


def read_matrix(address: Address, column: str) -> NDArray[Any]:
    rows = read_entry(address.entry)[column][address.row].values
    matrix: NDArray[Any] = rows.flatten().to_numpy().reshape(len(rows), rows.type.list_size)
    return matrix

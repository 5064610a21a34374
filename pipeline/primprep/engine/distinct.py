"""Find a table's distinct rows in Arrow, so that only those need become Python objects."""

from collections.abc import Sequence

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray


def number_rows(columns: Sequence[pa.ChunkedArray]) -> tuple[NDArray[np.intp], NDArray[np.intp]]:
    """A number from 0 for each row, which equal rows share, and a row that has each number.

    The columns must have no nulls.
    """
    numbers, count = np.zeros(len(columns[0]), np.intp), 0
    for column in columns:
        own, own_count = _number_values(column)
        # Numbering the combinations again keeps the next product from overflowing.
        numbers, count = _number_values(pa.chunked_array([numbers * own_count + own]))
    examples = np.empty(count, np.intp)
    examples[numbers] = np.arange(len(numbers))
    return numbers, examples


def _number_values(column: pa.ChunkedArray) -> tuple[NDArray[np.intp], int]:
    encoded = column.combine_chunks().dictionary_encode()
    return encoded.indices.to_numpy().astype(np.intp), len(encoded.dictionary)

"""Decode a sample's arrays from their .npy members, and check them against the item's columns."""

from functools import cache
from typing import Any

import numpy as np
import xxhash
from numpy.typing import NDArray

from primschema.hashing import checksum
from primschema.tables import Item

# The magic string and version, then two bytes that give the length of the rest of the header.
_NPY_PREFIX_BYTES = 10


class Member:
    """One kind of array. `offset`, `size` and `xxh3` name the columns that describe it."""

    def __init__(self, field: str, dtype: str, width: int) -> None:
        self.field = field
        self.offset, self.size, self.xxh3 = (f"{field}_{x}" for x in ("offset", "size", "xxh3"))
        self._dtype = np.dtype(dtype)
        self._width = width

    def decode(self, data: NDArray[np.uint8], item: Item) -> NDArray[Any]:
        """The array, as a view of `data`. A ValueError's message reads on from the tar's name."""
        view, rows = data.data, item["row_count"]
        # The index gives the shape, which saves parsing the .npy header: most of np.load's time.
        header = len(view) - rows * self._width * self._dtype.itemsize
        if len(view) < item[self.size]:
            fault = "is cut short"
        elif checksum(view) != item[self.xxh3]:
            fault = "is altered"
        elif header != _NPY_PREFIX_BYTES + int.from_bytes(view[8:_NPY_PREFIX_BYTES], "little"):
            fault = f"lacks the recorded shape, {rows} by {self._width},"
        else:
            return np.ndarray((rows, self._width), self._dtype, data, header)
        raise ValueError(f"{fault} at the {self.field} of sample {item['sample_key']}")

    def is_intact(self, header: bytes, array: NDArray[Any], item: Item) -> bool:
        """The checks of `decode`, for a member that was read in two parts."""
        digest = xxhash.xxh3_64(header)
        digest.update(array.data)
        length = _NPY_PREFIX_BYTES + int.from_bytes(header[8:_NPY_PREFIX_BYTES], "little")
        return len(header) == length and digest.hexdigest() == item[self.xxh3]


BOXES = Member("boxes", "<f4", 4)


@cache
def features_member(feature_dim: int) -> Member:
    return Member("features", "<f2", feature_dim)

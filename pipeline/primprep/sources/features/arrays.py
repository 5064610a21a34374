"""The imported arrays of one image or video, and the checks that they must pass."""

import errno
import math
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from primprep.sources.corpus import as_size
from primprep.sources.files.unpacking import MAX_PACKING_RATIO

MAX_ARRAY_BYTES = 1 << 30
OVERPACKED = f"it unpacks to over {MAX_PACKING_RATIO} times its size, which features do not"
_FLOAT16_MAX = int(np.finfo(np.float16).max)

Array = NDArray[Any]


class FeatureFault(Exception):
    """One image's or video's features are unusable. The reason holds no path."""


class Imported(NamedTuple):
    features: NDArray[np.float16]
    """A row for each region or clip."""
    boxes: NDArray[np.float32] | None
    """x1, y1, x2, y2 in pixels, for each row."""
    size: tuple[int, int] | None
    """The width and height of the image that the boxes were found in."""


@contextmanager
def as_fault(errors: tuple[type[Exception], ...], reason: str) -> Iterator[None]:
    """Turn a library's errors into a `FeatureFault`. Their own messages can hold a path."""
    try:
        yield
    except errors as error:
        # A disk error must not be cached as a fault of the file's content. EINVAL is the
        # exception, as it comes from seeking to a damaged offset.
        if isinstance(error, OSError) and error.errno not in (None, errno.EINVAL):
            raise
        raise FeatureFault(reason) from error


def check_header(shape: tuple[int, ...], dtype: np.dtype[Any], limit: int | None = None) -> None:
    """Refuse a pickled or oversized array before any of it is read."""
    if dtype.hasobject:
        raise FeatureFault("an array holds Python objects, which are never unpickled")
    limit = limit or MAX_ARRAY_BYTES
    if math.prod(shape) * max(dtype.itemsize, 1) > limit:
        raise FeatureFault(f"an array of shape {shape} is over the limit of {limit:,} bytes")


def checked(
    features: Array, boxes: Array | None = None, size: tuple[object, object] | None = None
) -> Imported:
    rows = _checked_features(_matrix(features, "features"))
    corners = None if boxes is None else _checked_boxes(_matrix(boxes, "boxes"), len(rows))
    pixels = size and as_size(*size)
    if size and not pixels:
        raise FeatureFault(f"the image's width and height are {size!r:.80}")
    return Imported(rows, corners, pixels)


def _matrix(array: Array, name: str) -> Array:
    if array.dtype.kind not in "fiu":
        raise FeatureFault(f"the {name} are of type {array.dtype}, not numbers")
    if array.size == 0:
        raise FeatureFault(f"the {name} are empty: their shape is {array.shape}")
    # Extractors leave axes of length 1 behind, for the batch or for a pooled map.
    matrix = np.atleast_2d(array.squeeze()) if array.ndim > 2 else array
    if matrix.ndim != 2:
        raise FeatureFault(f"the {name} have shape {array.shape}, not [rows, width]")
    if not np.isfinite(matrix).all():
        raise FeatureFault(f"the {name} hold NaN or infinity")
    return matrix


def _checked_features(features: Array) -> NDArray[np.float16]:
    with np.errstate(over="ignore"):
        halves = features.astype(np.float16, order="C")
    if not np.isfinite(halves).all():
        raise FeatureFault(f"the features hold values past float16's {_FLOAT16_MAX:,}")
    if not halves.any() and features.any():
        raise FeatureFault("the features are so small that float16 rounds them all to 0")
    return halves


def _checked_boxes(boxes: Array, rows: int) -> NDArray[np.float32]:
    if boxes.shape != (rows, 4):
        raise FeatureFault(f"the boxes have shape {boxes.shape}, but {rows} rows need ({rows}, 4)")
    with np.errstate(over="ignore"):
        corners = boxes.astype(np.float32, order="C")
    if not np.isfinite(corners).all():
        raise FeatureFault("the boxes hold values past float32")
    if (corners[:, 2:] < corners[:, :2]).any():
        raise FeatureFault("a box ends before it starts; boxes must be x1, y1, x2, y2")
    if corners.max() <= 1:
        raise FeatureFault("the boxes are fractions of the image, not pixels")
    return corners

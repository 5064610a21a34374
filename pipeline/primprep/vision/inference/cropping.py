"""The pixels of a box. Importing this does not import torch."""

import math
from collections.abc import Iterable

from PIL.Image import Image

Rectangle = tuple[int, int, int, int]
"""Left, top, right and bottom, as Pillow has them."""

_MAX_ASPECT = 32


def crop_box(image: Image, box: Iterable[float]) -> Image:
    return image.crop(touched_pixels(box, *image.size))


def touched_pixels(box: Iterable[float], width: int, height: int) -> Rectangle:
    """Every pixel that the box touches, and never less than one."""
    x1, y1, x2, y2 = box
    (left, right), (top, bottom) = _span(x1, x2, width), _span(y1, y2, height)
    return left, top, right, bottom


def without_far_ends(left: int, top: int, right: int, bottom: int) -> Rectangle:
    """The middle of a sliver, for preprocessing that would enlarge it all and keep the centre.

    At 224 pixels a side, a box of 1 x 4,000 would otherwise pass through 800 MB.
    """
    sides = right - left, bottom - top
    across, down = (max(0, side - _MAX_ASPECT * min(sides)) // 2 for side in sides)
    return left + across, top + down, right - across, bottom - down


def _span(start: float, end: float, size: int) -> tuple[int, int]:
    first = min(max(math.floor(start), 0), size - 1)
    return first, min(max(math.ceil(end), first + 1), size)

"""The pixels of a box. Importing this does not import torch."""

import math
from collections.abc import Iterable

from PIL.Image import Image

_MAX_ASPECT = 32


def crop_box(image: Image, box: Iterable[float]) -> Image:
    """Every pixel that the box touches, and never less than one."""
    x1, y1, x2, y2 = box
    (left, right), (top, bottom) = _span(x1, x2, image.width), _span(y1, y2, image.height)
    return image.crop((left, top, right, bottom))


def without_far_ends(picture: Image) -> Image:
    """The middle of a sliver, for preprocessing that would enlarge it all and keep the centre.

    At 224 pixels a side, a box of 1 x 4,000 would otherwise pass through 800 MB.
    """
    longest = _MAX_ASPECT * min(picture.size)
    left, top = (max(0, side - longest) // 2 for side in picture.size)
    return picture.crop((left, top, picture.width - left, picture.height - top))


def _span(start: float, end: float, size: int) -> tuple[int, int]:
    first = min(max(math.floor(start), 0), size - 1)
    return first, min(max(math.ceil(end), first + 1), size)

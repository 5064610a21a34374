"""Crop boxes out of images. Importing this does not import torch."""

import math
from collections.abc import Iterable, Iterator

from PIL.Image import Image

from primprep.vision.images import decode_rgb
from primprep.vision.regions import RegionRequest

Rectangle = tuple[int, int, int, int]
"""Left, top, right and bottom, as Pillow has them."""

_MAX_ASPECT = 32


def crops_of(request: RegionRequest) -> Iterator[Image]:
    """Decodes at once, but cuts lazily, since crops can take many times an image's memory."""
    image = decode_rgb(request.data, request.orientation)
    return (crop_box(image, box) for box in request.boxes.tolist())


def crop_box(image: Image, box: Iterable[float]) -> Image:
    return image.crop(touched_pixels(box, *image.size))


def touched_pixels(box: Iterable[float], width: int, height: int) -> Rectangle:
    """The rectangle of all pixels that the box touches. It holds at least one pixel."""
    x1, y1, x2, y2 = box
    (left, right), (top, bottom) = _span(x1, x2, width), _span(y1, y2, height)
    return left, top, right, bottom


def limit_aspect_ratio(left: int, top: int, right: int, bottom: int) -> Rectangle:
    """Trim the ends of a very thin rectangle, which a centre crop would discard anyway.

    Without this, resizing a box of 1 x 4,000 pixels to a short side of 224 would take 800 MB.
    """
    sides = right - left, bottom - top
    across, down = (max(0, side - _MAX_ASPECT * min(sides)) // 2 for side in sides)
    return left + across, top + down, right - across, bottom - down


def _span(start: float, end: float, size: int) -> tuple[int, int]:
    first = min(max(math.floor(start), 0), size - 1)
    return first, min(max(math.ceil(end), first + 1), size)

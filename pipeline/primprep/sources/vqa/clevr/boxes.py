"""Boxes for CLEVR's objects, whose scenes give only a centre and a place on the ground.

This is the approximation in wide use (larchen/clevr-vqa). Its constants were fitted to CLEVR's
camera and its 480x320 images, and it ignores occlusion.
"""

import math
from collections.abc import Mapping
from typing import Any

from primprep.sources.corpus import Corners

IMAGE_SIZE = (480, 320)


def object_box(obj: Mapping[str, Any], scene: Mapping[str, Any]) -> Corners:
    """x1, y1, x2, y2 in pixels, which can pass the image's edge."""
    x, y, *_ = map(_finite, obj["pixel_coords"])
    ground_x, ground_y, radius = map(_finite, obj["3d_coords"])
    cos, sin, *_ = map(_finite, scene["directions"]["right"])
    across = cos * ground_x + sin * ground_y
    # A true rotation would use ground_x here, but the constants were fitted with this mistake.
    depth = cos * ground_y - sin * across

    half_width = above = below = reach = 3.45 * radius * (15 - depth)
    if obj["shape"] == "cube":
        half_width = above = below = 13 * reach / (10 + depth)
    elif obj["shape"] == "cylinder":
        half_width = 11 * reach / (10 + depth)
        below = reach * (15.8 + depth) / (9.4 + depth + radius)
        above = below * (15.8 + depth - radius) / (15.8 + depth + radius)
    elif obj["shape"] != "sphere":
        raise ValueError(f"{obj['shape']!r:.40} is not one of CLEVR's shapes")
    return x - half_width, y - above, x + half_width, y + below


def _finite(value: Any) -> float:
    if not math.isfinite(number := float(value)):
        raise ValueError(f"a coordinate is {number}")
    return number

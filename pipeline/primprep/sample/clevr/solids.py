"""Scenes of a few solids, with CLEVR's attributes, camera and scene records."""

import math
from itertools import combinations
from random import Random
from typing import Any

from primprep.sources.vqa.clevr.boxes import IMAGE_SIZE, object_box

Solid = dict[str, Any]
Scene = dict[str, Any]

ATTRIBUTES = {
    "size": ("small", "large"),
    "color": ("gray", "red", "blue", "green", "brown", "purple", "cyan", "yellow"),
    "material": ("rubber", "metal"),
    "shape": ("cube", "sphere", "cylinder"),
}
RELATIONS = ("left", "right", "front", "behind")

_RADII = {"small": 0.35, "large": 0.7}
_COS, _SIN = 0.6563, 0.7545
_DIRECTIONS = {
    "right": [_COS, _SIN, 0.0],
    "left": [-_COS, -_SIN, 0.0],
    "behind": [-_SIN, _COS, 0.0],
    "front": [_SIN, -_COS, 0.0],
    "above": [0.0, 0.0, 1.0],
    "below": [0.0, 0.0, -1.0],
}
# The camera looks at the origin from this far in front of it, and from this high.
_CAMERA_DISTANCE, _CAMERA_HEIGHT, _FOCAL_PIXELS = 9.9, 5.3, 525
# Two solids differ by this much in each direction, so that no relation is a close call.
_MARGIN = 0.6


def random_scene(random: Random) -> Scene:
    # Only the positions are retried. Retrying the attributes too would favour small solids.
    kinds = [
        {attribute: random.choice(values) for attribute, values in ATTRIBUTES.items()}
        for _ in range(random.randint(2, 4))
    ]
    scene: Scene = {"directions": _DIRECTIONS}
    while True:
        solids = scene["objects"] = [kind | _random_place(kind, random) for kind in kinds]
        if _is_clear(scene):
            break
    scene["relationships"] = {
        relation: [
            [index for index, other in enumerate(solids) if _offset(other, solid, relation) > 0]
            for solid in solids
        ]
        for relation in RELATIONS
    }
    return scene


def _random_place(kind: Solid, random: Random) -> Solid:
    x, y = (round(random.uniform(-3, 3), 3) for _ in range(2))
    z = _RADII[kind["size"]]
    return {"3d_coords": [x, y, z], "pixel_coords": _project(x, y, z), "rotation": 0.0}


def _project(x: float, y: float, z: float) -> list[float]:
    across = _COS * x + _SIN * y
    ahead, drop = _CAMERA_DISTANCE + _COS * y - _SIN * x, _CAMERA_HEIGHT - z
    pitch = math.atan2(_CAMERA_HEIGHT, _CAMERA_DISTANCE)
    depth = ahead * math.cos(pitch) + drop * math.sin(pitch)
    down = drop * math.cos(pitch) - ahead * math.sin(pitch)
    width, height = IMAGE_SIZE
    scale = _FOCAL_PIXELS / depth
    return [round(width / 2 + scale * across), round(height / 2 + scale * down), round(depth, 3)]


def _is_clear(scene: Scene) -> bool:
    """Whether every solid is wholly in view, and plainly to one side of every other."""
    width, height = IMAGE_SIZE
    boxes = [object_box(solid, scene) for solid in scene["objects"]]
    in_view = all(x1 > 0 and y1 > 0 and x2 < width and y2 < height for x1, y1, x2, y2 in boxes)
    overlap = any(
        a[0] < b[2] and b[0] < a[2] and a[1] < b[3] and b[1] < a[3]
        for a, b in combinations(boxes, 2)
    )
    apart = all(
        abs(_offset(a, b, relation)) > _MARGIN
        for a, b in combinations(scene["objects"], 2)
        for relation in ("right", "behind")
    )
    return in_view and apart and not overlap


def _offset(solid: Solid, other: Solid, relation: str) -> float:
    """How far `solid` lies beyond `other` in a direction."""
    axes = zip(solid["3d_coords"], other["3d_coords"], _DIRECTIONS[relation], strict=True)
    return float(sum((own - others) * unit for own, others, unit in axes))

"""The objects of the sample. Each is a flat silhouette, made of a few polygons and discs."""

from typing import NamedTuple

from PIL import ImageDraw

Point = tuple[float, float]
Rgb = tuple[int, int, int]

COLOURS: dict[str, Rgb] = {
    "red": (220, 30, 30),
    "blue": (30, 70, 225),
    "green": (30, 165, 50),
    "yellow": (245, 220, 30),
    "brown": (120, 70, 25),
    "white": (250, 250, 250),
    "black": (15, 15, 15),
}


class Shape(NamedTuple):
    """Coordinates run from 0 to 10 across and down the shape's box."""

    polygons: list[list[Point]]
    discs: list[tuple[float, float, float]]
    poses: tuple[str, ...]


def _bar(x1: float, y1: float, x2: float, y2: float) -> list[Point]:
    return [(x1, y1), (x2, y1), (x2, y2), (x1, y2)]


_WHEELS = [(2.2, 8.6, 1.4), (7.8, 8.6, 1.4)]
_ON_LEGS = ("stand", "jump", "sleep")

# Named after nouns of the 24 held-out pairs, so that the real folds apply to the sample unchanged.
SHAPES = {
    "bus": Shape([_bar(0, 0, 10, 8.4)], _WHEELS, ()),
    "truck": Shape([_bar(0, 5, 10, 8.4), _bar(6, 0, 9, 5)], _WHEELS, ()),
    "boat": Shape([[(0, 7), (10, 7), (8, 10), (2, 10)], [(4.5, 0), (9, 6.3), (4.5, 7)]], [], ()),
    "table": Shape([_bar(0, 0, 10, 2.5), _bar(1, 2, 2.6, 10), _bar(7.4, 2, 9, 10)], [], ()),
    "plane": Shape(
        [[(0, 3.8), (8, 3.8), (10, 5), (8, 6.2), (0, 6.2)], [(3, 0), (7, 5), (3, 10), (4, 5)]],
        [],
        ("fly",),
    ),
    "bird": Shape([[(0, 0), (5, 4), (10, 0), (5, 10)]], [(5, 4, 1.6)], ("fly", "stand")),
    "cat": Shape([[(1, 5), (1, 0), (5, 3), (9, 0), (9, 5)]], [(5, 5.8, 4.2)], _ON_LEGS),
    "dog": Shape(
        [_bar(0, 4, 8, 7.5), _bar(0, 7, 2, 10), _bar(6, 7, 8, 10)], [(7.5, 2.5, 2.5)], _ON_LEGS
    ),
    "horse": Shape(
        [
            [(0, 3.5), (6, 3.5), (7.5, 0), (10, 2), (8.3, 2.5), (8, 6), (0, 6)],
            *(_bar(x, 5, x + 1, 10) for x in (0, 2, 5, 7)),
        ],
        [],
        _ON_LEGS,
    ),
}


def draw_shape(
    canvas: ImageDraw.ImageDraw, name: str, colour: str, box: tuple[float, float, float, float]
) -> None:
    left, top, right, bottom = box

    def place(x: float, y: float) -> Point:
        return left + x * (right - left) / 10, top + y * (bottom - top) / 10

    for polygon in SHAPES[name].polygons:
        canvas.polygon([place(*point) for point in polygon], fill=COLOURS[colour])
    for x, y, radius in SHAPES[name].discs:
        corners = [place(x - radius, y - radius), place(x + radius, y + radius)]
        canvas.ellipse(corners, fill=COLOURS[colour])

"""Draws each solid of a scene so that it fills exactly the box that CLEVR's formula gives it."""

from PIL import Image, ImageDraw

from primprep.sample.clevr.solids import Scene, Solid
from primprep.sample.shapes import Point, Rgb
from primprep.sources.vqa.clevr.boxes import IMAGE_SIZE, object_box

BACKGROUND = (190, 190, 190)

_COLOURS: dict[str, Rgb] = {
    "gray": (100, 100, 100),
    "red": (200, 35, 35),
    "blue": (40, 75, 215),
    "green": (30, 140, 40),
    "brown": (130, 75, 25),
    "purple": (140, 40, 190),
    "cyan": (40, 205, 205),
    "yellow": (245, 225, 45),
}
_OVERSAMPLING = 2
# Every outline has the same width, so a resized crop still shows how large its solid is.
_EDGE_PIXELS = 2


def render(scene: Scene) -> Image.Image:
    width, height = IMAGE_SIZE
    image = Image.new("RGB", (width * _OVERSAMPLING, height * _OVERSAMPLING), BACKGROUND)
    for solid in scene["objects"]:
        left, top, right, bottom = (
            round(side * _OVERSAMPLING) for side in object_box(solid, scene)
        )
        sprite = _sprite(solid, right - left, bottom - top)
        image.paste(sprite, (left, top), sprite)
    return image.reduce(_OVERSAMPLING)


def _sprite(solid: Solid, width: int, height: int) -> Image.Image:
    sprite = Image.new("RGBA", (width, height))
    canvas = ImageDraw.Draw(sprite)
    colour = _COLOURS[solid["color"]]
    edge, line = _shade(colour, 0.4), _EDGE_PIXELS * _OVERSAMPLING

    def at(*points: Point) -> list[Point]:
        """From tenths of the box to pixels."""
        return [(x * (width - 1) / 10, y * (height - 1) / 10) for x, y in points]

    if solid["shape"] == "sphere":
        canvas.ellipse(at((0, 0), (10, 10)), colour, edge, line)
    elif solid["shape"] == "cube":
        canvas.polygon(at((0, 2), (2, 0), (10, 0), (8, 2)), _shade(colour, 1.2), edge, line)
        canvas.polygon(at((8, 2), (10, 0), (10, 8), (8, 10)), _shade(colour, 0.75), edge, line)
        canvas.rectangle(at((0, 2), (8, 10)), colour, edge, line)
    else:
        canvas.ellipse(at((0, 6.5), (10, 10)), colour, edge, line)
        canvas.rectangle(at((0, 1.75), (10, 8.25)), edge)
        (left, top), (right, bottom) = at((0, 1.75), (10, 8.25))
        canvas.rectangle((left + line, top, right - line, bottom), colour)
        canvas.ellipse(at((0, 0), (10, 3.5)), _shade(colour, 1.2), edge, line)
    if solid["material"] == "metal":
        canvas.polygon(at((4, 4), (6, 4), (4, 8), (2, 8)), "white")
    return sprite


def _shade(colour: Rgb, light: float) -> Rgb:
    red, green, blue = (min(255, round(channel * light)) for channel in colour)
    return red, green, blue

"""Scenes of one or two objects. Colours are random, so a model must look at the image."""

from random import Random
from typing import NamedTuple

from PIL import Image, ImageDraw

from primprep.sample.shapes import COLOURS, SHAPES, draw_shape

WIDTH, HEIGHT = 128, 96

_HORIZON, _GROUND = 66, 90
_SIDES = {"small": (20, 24), None: (34, 42), "big": (54, 60)}
_OVERSAMPLING = 3


class Thing(NamedTuple):
    noun: str
    colour: str
    size: str | None
    pose: str | None
    box: tuple[int, int, int, int]


def random_scene(random: Random) -> list[Thing]:
    nouns = random.sample(sorted(SHAPES), random.choice((1, 2)))
    lane = WIDTH // len(nouns)
    return [_random_thing(random, noun, index * lane, lane) for index, noun in enumerate(nouns)]


def _random_thing(random: Random, noun: str, lane_start: int, lane: int) -> Thing:
    size = random.choices(list(_SIDES), weights=(1, 5, 1))[0]
    pose = random.choice((None, *SHAPES[noun].poses))
    width = random.randint(*_SIDES[size])
    height = round(width * (0.45 if pose == "sleep" else 0.8))
    left = lane_start + random.randint(1, lane - width - 1)
    top = {"fly": 3, "jump": _HORIZON - height - 2}.get(pose or "", _GROUND - height)
    colour = random.choice(sorted(COLOURS))
    return Thing(noun, colour, size, pose, (left, top, left + width, top + height))


def render(things: list[Thing], random: Random) -> Image.Image:
    grey = random.randint(150, 175)
    scale = _OVERSAMPLING
    image = Image.new("RGB", (WIDTH * scale, HEIGHT * scale), (grey, grey, grey + 8))
    canvas = ImageDraw.Draw(image)
    canvas.rectangle((0, _HORIZON * scale, *image.size), fill=(grey - 30,) * 3)
    for thing in things:
        left, top, right, bottom = (scale * side for side in thing.box)
        draw_shape(canvas, thing.noun, thing.colour, (left, top, right, bottom))
    return image.reduce(scale)

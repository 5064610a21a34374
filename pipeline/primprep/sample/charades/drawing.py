"""Draws a story. Each action has its own prop and posture, so any one frame shows it."""

import math
from collections.abc import Iterator
from random import Random

from PIL import Image, ImageDraw

from primprep.sample.charades.stories import Act, Story
from primprep.sample.shapes import draw_shape

WIDTH, HEIGHT = 96, 64

_HORIZON = 44
_ANIMAL_WIDTH, _ANIMAL_HEIGHT = 44, 34
_OVERSAMPLING = 2


def frames(story: Story, random: Random) -> Iterator[Image.Image]:
    grey = random.randint(150, 175)
    stage = Image.new(
        "RGB", (WIDTH * _OVERSAMPLING, HEIGHT * _OVERSAMPLING), (grey, grey, grey + 8)
    )
    ImageDraw.Draw(stage).rectangle(_scaled(0, _HORIZON, WIDTH, HEIGHT), (grey - 30,) * 3)
    centres = [WIDTH // 2 + random.randint(-6, 6) for _ in story.events]
    for number in range(story.frame_count):
        frame = stage.copy()
        for (act, moment), centre in zip(story.events, centres, strict=True):
            if number in moment:
                _draw(ImageDraw.Draw(frame), act, centre, moment.index(number) / (len(moment) - 1))
        yield frame.reduce(_OVERSAMPLING)


def _draw(canvas: ImageDraw.ImageDraw, act: Act, centre: int, progress: float) -> None:
    def bar(x1: float, y1: float, x2: float, y2: float, colour: str) -> None:
        canvas.rectangle(_scaled(centre + x1, y1, centre + x2, y2), colour)

    across, height = 12 * (progress - 0.5), _ANIMAL_HEIGHT
    if act.verb == "jumps":
        top = 8 - 6 * math.sin(math.pi * progress)
        bar(-18, 50, 18, 52, "tan")
        for post in (-16, -6, 4, 14):
            bar(post, 46, post + 2, 61, "tan")
    elif act.verb == "sleeps":
        across, height = 0, 22 + round(math.sin(4 * math.pi * progress))
        top = 56 - height
        bar(-30, 54, 30, 61, "plum")
    elif act.verb == "swims":
        top = 22 + math.sin(4 * math.pi * progress)
        canvas.ellipse(_scaled(centre - 40, 42, centre + 40, 63), "paleturquoise")
    else:
        across, top = 8, 22 - 16 * progress
        for rail in (28, 37):
            bar(rail, 2, rail + 2, 60, "orange")
        for rung in range(6, 60, 9):
            bar(28, rung, 39, rung + 2, "orange")
    left = centre + across - _ANIMAL_WIDTH / 2
    box = _scaled(left, top, left + _ANIMAL_WIDTH, top + height)
    draw_shape(canvas, act.animal, act.colour, box)


def _scaled(x1: float, y1: float, x2: float, y2: float) -> tuple[float, float, float, float]:
    return x1 * _OVERSAMPLING, y1 * _OVERSAMPLING, x2 * _OVERSAMPLING, y2 * _OVERSAMPLING

"""An image's boxes: check the annotated ones, or replace them with a grid or the whole image."""

from array import array
from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from primprep.engine.ledger import Ledger
from primprep.sources.corpus import Box, Boxes, Corners, Media

MAX_BOXES = 999
GRID_SIDE = 3
# COCO rounds x and width separately, so their sum can pass the edge. That is not worth recording.
_ROUNDING_PIXELS = 0.5
_LEAST_SIDE_PIXELS = 0.01


def check_boxes(media: Media, ledger: Ledger) -> Media:
    if _all_boxes_valid(media):
        return media
    kept = Boxes()
    for box in media.boxes:
        record_id = f"{media.id}/{box.id}"
        if media.size is None:
            ledger.drop("box", record_id, "the annotation gives no width and height for its image")
            continue
        clipped = _clip(box.corners, *media.size)
        if len(kept) == MAX_BOXES:
            ledger.drop("box", record_id, f"past the limit of {MAX_BOXES} boxes an image")
        elif fault := _fault(box.corners, clipped):
            ledger.drop("box", record_id, f"{fault}: {_show(box.corners)}")
        elif clipped == box.corners:
            kept.add(*box)
        else:
            kept.add(box.id, clipped, box.names)
            if (
                max(abs(a - b) for a, b in zip(box.corners, clipped, strict=True))
                > _ROUNDING_PIXELS
            ):
                ledger.repair("box", record_id, f"clipped to the image from {_show(box.corners)}")
    return replace(media, boxes=kept)


def box_rows(media: Media, whole_image: bool = False) -> NDArray[np.float32]:
    """The boxes as an [n, 4] array. `whole_image` puts the image first, if its size is known."""
    return np.array(box_values(media, whole_image), np.float32).reshape(-1, 4)


def box_values(media: Media, whole_image: bool) -> "array[float]":
    """The values of `box_rows`, one row after another."""
    return (
        array("d", (0, 0, *media.size) if whole_image and media.size else ()) + media.boxes.corners
    )


def with_grid(media: Media, ledger: Ledger) -> Media:
    assert media.size
    xs, ys = (np.linspace(0, side, GRID_SIDE + 1).tolist() for side in media.size)
    boxes = [
        Box(f"{row}-{column}", (xs[column], ys[row], xs[column + 1], ys[row + 1]))
        for row in range(GRID_SIDE)
        for column in range(GRID_SIDE)
    ]
    return with_boxes(media, boxes, ledger)


def with_whole_image(media: Media, ledger: Ledger) -> Media:
    assert media.size
    return with_boxes(media, [Box("whole", (0, 0, *media.size))], ledger)


def without_boxes(media: Media, ledger: Ledger) -> Media:
    ledger.exclude("box", "whole images only", len(media.boxes))
    return replace(media, boxes=Boxes())


def with_a_region(media: Media, ledger: Ledger) -> Media:
    """A question needs something to look at, so an image with no box becomes its own region."""
    if media.boxes:
        return media
    ledger.repair("media", media.id, "it has no box, so the whole image is its one region")
    return with_whole_image(media, ledger)


def with_boxes(media: Media, boxes: list[Box], ledger: Ledger) -> Media:
    ledger.exclude("box", "replaced", len(media.boxes))
    ledger.read("box", len(boxes))
    return replace(media, boxes=Boxes(boxes))


def _all_boxes_valid(media: Media) -> bool:
    """A fast check that nearly every image passes. The others are checked box by box."""
    if media.size is None or len(media.boxes) > MAX_BOXES:
        return not media.boxes
    width, height = media.size
    values = iter(media.boxes.corners)
    return all(
        x1 >= 0 and y1 >= 0 and x1 + 1 < x2 <= width and y1 + 1 < y2 <= height
        for x1, y1, x2, y2 in zip(values, values, values, values, strict=True)
    )


def _clip(corners: Corners, width: int, height: int) -> Corners:
    x1, y1, x2, y2 = corners
    return max(x1, 0), max(y1, 0), min(x2, width), min(y2, height)


def _fault(given: Corners, clipped: Corners) -> str | None:
    # Reversed corners are not swapped: they usually mean that a file holds x, y, width, height.
    if _shorter_side(given) < _LEAST_SIDE_PIXELS:
        return "x1, y1, x2, y2 enclose nothing"
    if _shorter_side(clipped) < _LEAST_SIDE_PIXELS:
        return "outside the image"
    if max(given) <= 1:
        return "in fractions of the image, not pixels"
    return None


def _shorter_side(corners: Corners) -> float:
    x1, y1, x2, y2 = corners
    return min(x2 - x1, y2 - y1)


def _show(corners: Corners) -> str:
    return ", ".join(f"{value:g}" for value in corners)

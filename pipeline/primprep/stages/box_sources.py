"""Regions from elsewhere than the annotations: imported features, a detector, or a grid."""

from collections.abc import Mapping
from dataclasses import replace

import numpy as np
import pyarrow as pa

from primprep.backend import Backend
from primprep.engine.ledger import Ledger
from primprep.engine.runner import Engine
from primprep.engine.stage import Stage
from primprep.sources.corpus import Box, Boxes, Media, drop_media
from primprep.stages.images import Image
from primprep.stages.imported import Import
from primprep.stages.regions import Regions, images_in_a_partition
from primprep.vision.regions import Detector

GRID_SIDE = 3
_DETECTIONS = pa.schema(
    [("boxes", pa.list_(pa.list_(pa.float32()))), ("names", pa.list_(pa.string()))]
)


def with_imported_boxes(imported: Import, ledger: Ledger) -> Media | None:
    """The media with a box for each feature row, whose id is that row; None if it has none."""
    media = imported.media
    if imported.boxes is None:
        if len(media.boxes) == imported.rows:
            return numbered_from(0, media)
        reason = (
            f"{imported.rows} feature rows with no boxes, and {len(media.boxes)} annotated boxes"
        )
        drop_media(ledger, media, reason)
        return None
    rows = enumerate(imported.boxes.tolist())
    boxes = [Box(str(row), (x1, y1, x2, y2)) for row, (x1, y1, x2, y2) in rows if x2 or y2]
    ledger.read("box", imported.rows - len(boxes))
    ledger.exclude("box", "padding", imported.rows - len(boxes))
    return _with_boxes(replace(media, size=imported.size or media.size), boxes, ledger)


def numbered_from(first_row: int, media: Media) -> Media:
    rows = enumerate(media.boxes, first_row)
    return replace(media, boxes=Boxes(box._replace(id=str(row)) for row, box in rows))


def with_detections(
    media: list[Media],
    images: Mapping[str, Image],
    detector: Backend[Detector],
    engine: Engine,
    ledger: Ledger,
) -> list[Media]:
    rows = [Regions(images[record.id], np.empty((0, 4), np.float32)) for record in media]
    size = images_in_a_partition(detector, engine)
    results = engine.run(Stage("detections", 1, _detect, Regions.identity, size, detector), rows)
    detected = []
    for record, found in zip(media, results.read(rows, *_DETECTIONS.names), strict=True):
        ranked = enumerate(zip(found["boxes"], found["names"], strict=True))
        boxes = [Box(str(rank), tuple(corners), (name,)) for rank, (corners, name) in ranked]
        detected.append(_with_boxes(record, boxes, ledger))
    return detected


def with_grid(media: Media, ledger: Ledger) -> Media:
    assert media.size
    xs, ys = (np.linspace(0, side, GRID_SIDE + 1).tolist() for side in media.size)
    boxes = [
        Box(f"{row}-{column}", (xs[column], ys[row], xs[column + 1], ys[row + 1]))
        for row in range(GRID_SIDE)
        for column in range(GRID_SIDE)
    ]
    return _with_boxes(media, boxes, ledger)


def with_whole_image(media: Media, ledger: Ledger) -> Media:
    assert media.size
    return _with_boxes(media, [Box("whole", (0, 0, *media.size))], ledger)


def without_boxes(media: Media, ledger: Ledger) -> Media:
    ledger.exclude("box", "whole images only", len(media.boxes))
    return replace(media, boxes=Boxes())


def with_a_region(media: Media, ledger: Ledger) -> Media:
    """A question needs something to look at, so an image with no box becomes its own region."""
    if media.boxes:
        return media
    ledger.repair("media", media.id, "it has no box, so the whole image is its one region")
    return with_whole_image(media, ledger)


def _with_boxes(media: Media, boxes: list[Box], ledger: Ledger) -> Media:
    ledger.exclude("box", "replaced", len(media.boxes))
    ledger.read("box", len(boxes))
    return replace(media, boxes=Boxes(boxes))


def _detect(rows: list[Regions], detector: Detector) -> pa.Table:
    detections = detector.detect([row.request() for row in rows])
    found = [{"boxes": boxes.tolist(), "names": names} for boxes, names in detections]
    return pa.Table.from_pylist(found, _DETECTIONS)

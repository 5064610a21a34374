"""Find the objects in each image with a detector, and use them as its boxes."""

from collections.abc import Mapping
from functools import partial

import numpy as np
import pyarrow as pa

from primprep.engine.backend import Backend
from primprep.engine.ledger import Ledger
from primprep.engine.runner import Engine
from primprep.engine.stage import Stage
from primprep.sources.boxes import with_boxes
from primprep.sources.corpus import Box, Media
from primprep.stages.images import Image
from primprep.stages.regions import Regions, images_per_partition, read_requests
from primprep.vision.regions import Detector

_DETECTIONS = pa.schema(
    [("boxes", pa.list_(pa.list_(pa.float32()))), ("names", pa.list_(pa.string()))]
)


def with_detections(
    media: list[Media],
    images: Mapping[str, Image],
    detector: Backend[Detector],
    engine: Engine,
    ledger: Ledger,
) -> list[Media]:
    rows = [Regions(images[record.id], np.empty((0, 4), np.float32)) for record in media]
    size = images_per_partition(detector, engine)
    detect = partial(_detect, engine.runs_on_gpu(detector))
    results = engine.run(Stage("detections", 1, detect, Regions.identity, size, detector), rows)
    detected = []
    for record, found in zip(media, results.read(rows, *_DETECTIONS.names), strict=True):
        ranked = enumerate(zip(found["boxes"], found["names"], strict=True))
        boxes = [Box(str(rank), tuple(corners), (name,)) for rank, (corners, name) in ranked]
        detected.append(with_boxes(record, boxes, ledger))
    return detected


def _detect(on_gpu: bool, rows: list[Regions], detector: Detector) -> pa.Table:
    detections = detector.detect(read_requests(rows, on_gpu))
    found = [{"boxes": boxes.tolist(), "names": names} for boxes, names in detections]
    return pa.Table.from_pylist(found, _DETECTIONS)

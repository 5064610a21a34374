"""A feature row for the whole image and for each box."""

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from primprep.backend import Backend
from primprep.engine.arrays import matrix_column
from primprep.engine.results import Address
from primprep.engine.runner import Engine
from primprep.engine.stage import Stage
from primprep.sources.corpus import Media
from primprep.stages.boxes import box_rows
from primprep.stages.images import Image
from primprep.vision.regions import RegionExtractor, RegionRequest
from primschema.errors import PrimError
from primschema.hashing import checksum


class _Regions(NamedTuple):
    image: Image
    boxes: NDArray[np.float32]


def extract_regions(
    media: list[Media],
    images: Mapping[str, Image],
    extractor: Backend[RegionExtractor],
    engine: Engine,
) -> dict[str, Address]:
    """Where each image's features lie in the cache, by media id."""
    stage = Stage(
        name="regions",
        version=1,
        compute=_extract,
        identify=_identify,
        # Half precision means a GPU, which wants large batches; a CPU wants frequent saves.
        partition_size=24 if extractor.record.precision == "fp32" else 128,
        backend=extractor,
    )
    rows = {record.id: _Regions(images[record.id], box_rows(record)) for record in media}
    results = engine.run(stage, rows.values())
    return {media_id: results.address(row) for media_id, row in rows.items()}


def _identify(row: _Regions) -> str:
    return f"{row.image.file.digest} {row.image.orientation} {checksum(row.boxes.tobytes())}"


def _extract(rows: list[_Regions], extractor: RegionExtractor) -> pa.Table:
    requests = [
        RegionRequest(data=image.file.read(), orientation=image.orientation, boxes=boxes)
        for image, boxes in rows
    ]
    with np.errstate(over="ignore"):
        features = [matrix.astype(np.float16) for matrix in extractor.extract(requests)]
    for row, matrix in zip(rows, features, strict=True):
        if not np.isfinite(matrix).all():
            raise PrimError(
                f"The features of {row.image.file.path} are not finite in float16. Check the "
                "model's weights; if it ran in fp16, use --precision bf16 or fp32."
            )
    return pa.table({"features": matrix_column(features)})

"""Score each region of an image against the key words of all its questions, with a pair scorer."""

from collections.abc import Mapping
from typing import NamedTuple

import pyarrow as pa

from primprep.engine.arrays import matrix_columns
from primprep.engine.backend import Backend
from primprep.engine.results import Address
from primprep.engine.runner import Engine
from primprep.engine.stage import Stage
from primprep.scoring.pair_scores import checked_scores
from primprep.scoring.protocols import PairScorer
from primprep.stages.regions import Regions, images_per_partition
from primprep.vision.images import decode_rgb
from primprep.vision.inference.cropping import crop_box
from primschema.hashing import digest


class _Request(NamedTuple):
    regions: Regions
    texts: list[str]

    def identity(self) -> str:
        return digest([self.regions.identity(), self.texts])

    def __str__(self) -> str:
        return f"{self.regions}, with the texts {self.texts}"


def score_crops(
    regions: Mapping[str, Regions],
    texts: Mapping[str, list[str]],
    scorer: Backend[PairScorer],
    engine: Engine,
) -> dict[str, Address]:
    rows = {media_id: _Request(regions[media_id], texts[media_id]) for media_id in texts}
    size = images_per_partition(scorer, engine)
    return engine.run_keyed(Stage("crop-scores", 1, _score, _Request.identity, size, scorer), rows)


def _score(rows: list[_Request], scorer: PairScorer) -> pa.Table:
    matrices = []
    for (image, boxes), texts in rows:
        picture = decode_rgb(image.file.read(), image.orientation)
        crops = (crop_box(picture, box) for box in boxes)
        matrices.append(checked_scores(scorer, crops, len(boxes), texts, image.file.path))
    return pa.table(matrix_columns(matrices))

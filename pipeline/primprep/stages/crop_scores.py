"""Score each region of an image against the key words of all its questions, with a pair scorer."""

from collections.abc import Mapping
from functools import partial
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
from primprep.vision.ahead import prepared_ahead
from primprep.vision.inference.cropping import crops_of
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
    score = partial(_score, engine.runs_on_gpu(scorer))
    return engine.run_keyed(Stage("crop-scores", 1, score, _Request.identity, size, scorer), rows)


def _score(on_gpu: bool, rows: list[_Request], scorer: PairScorer) -> pa.Table:
    with prepared_ahead(lambda row: crops_of(row.regions.request()), rows, on_gpu) as decoded:
        matrices = [
            checked_scores(scorer, crops, len(boxes), texts, image.file.path)
            for ((image, boxes), texts), crops in zip(rows, decoded, strict=True)
        ]
    return pa.table(matrix_columns(matrices))

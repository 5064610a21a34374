"""Compute a feature row for each box of an image."""

from collections.abc import Mapping
from functools import partial
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from primprep.engine.arrays import matrix_columns
from primprep.engine.backend import Backend
from primprep.engine.results import Address
from primprep.engine.runner import Engine
from primprep.engine.stage import Stage
from primprep.stages.images import Image
from primprep.vision.ahead import prepared_ahead
from primprep.vision.regions import Embedder, EmbedderBackend, RegionExtractor, RegionRequest
from primschema.errors import PrimError
from primschema.hashing import checksum


class Regions(NamedTuple):
    image: Image
    boxes: NDArray[np.float32]

    def identity(self) -> str:
        return f"{self.image.file.digest} {self.image.orientation} {checksum(self.boxes.tobytes())}"

    def __str__(self) -> str:
        return str(self.image.file.path)

    def request(self) -> RegionRequest:
        return RegionRequest(self.image.file.read(), self.image.orientation, self.boxes)


def read_requests(rows: list[Regions], on_gpu: bool) -> list[RegionRequest]:
    with prepared_ahead(Regions.request, rows, on_gpu) as requests:
        return list(requests)


def images_per_partition(model: Backend[object], engine: Engine, on_a_cpu: int = 8) -> int:
    """Large partitions fill a GPU's batches. Small ones save work often and keep all CPUs busy."""
    if model.record.precision != "fp32" and engine.cluster.gpu_count:
        return 256
    return on_a_cpu


def extract_regions(
    regions: Mapping[str, Regions], extractor: Backend[RegionExtractor], engine: Engine
) -> dict[str, Address]:
    """Return the address of each image's features in the cache, by media id."""
    if isinstance(extractor, EmbedderBackend):
        return embed_crops(regions, extractor, engine)
    size = images_per_partition(extractor, engine)
    extract = partial(_extract, engine.runs_on_gpu(extractor))
    return engine.run_keyed(
        Stage("regions", 1, extract, Regions.identity, size, extractor), regions
    )


def embed_crops(
    regions: Mapping[str, Regions], embedder: Backend[Embedder], engine: Engine
) -> dict[str, Address]:
    """Embed each crop. A model that is both feature model and scorer then runs only once."""
    has_crops = any(len(each.boxes) > 1 for each in regions.values())
    size = images_per_partition(embedder, engine, on_a_cpu=16 if has_crops else 128)
    embed = partial(_embed, engine.runs_on_gpu(embedder))
    return engine.run_keyed(
        Stage("crop-embeddings", 1, embed, Regions.identity, size, embedder), regions
    )


def _embed(on_gpu: bool, rows: list[Regions], embedder: Embedder) -> pa.Table:
    return pa.table(matrix_columns(embedder.extract(read_requests(rows, on_gpu))))


def _extract(on_gpu: bool, rows: list[Regions], extractor: RegionExtractor) -> pa.Table:
    features = extractor.extract(read_requests(rows, on_gpu))
    files = (row.image.file.path for row in rows)
    return pa.table(matrix_columns(list(map(as_float16, features, files))))


def as_float16(features: NDArray[np.float32], file: Path | str) -> NDArray[np.float16]:
    with np.errstate(over="ignore"):
        halves = features.astype(np.float16)
    if not np.isfinite(halves).all():
        raise PrimError(f"The features of {file} overflow float16. Check the model's weights.")
    return halves

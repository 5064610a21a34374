"""A user's own feature model, given as `regions=`."""

from collections.abc import Iterable, Sequence
from itertools import chain, islice

import numpy as np
from numpy.typing import NDArray
from PIL.Image import Image

from primprep.parts.arrays import as_matrix
from primprep.parts.part import LoadedPart, Part, Role
from primprep.vision.ahead import prepared_ahead
from primprep.vision.inference.cropping import crops_of
from primprep.vision.regions import Embedder, EmbedderBackend, RegionRequest

FEATURE_MODEL = Role("feature model", "primprep.feature_models")

_BATCH_SIZE = 64
_FLOAT16_MAX = float(np.finfo(np.float16).max)


def user_embedder(part: Part) -> EmbedderBackend[Embedder]:
    backend = part.backend(_UserEmbedder)
    return EmbedderBackend(backend.record, backend.load, backend.uses_gpu)


class _UserEmbedder:
    def __init__(self, part: LoadedPart) -> None:
        self._part = part
        self._width: int | None = None

    def extract(self, requests: Sequence[RegionRequest]) -> list[NDArray[np.float32]]:
        with prepared_ahead(crops_of, requests, self._part.device == "cuda") as crops:
            rows = self.embed_pictures(chain.from_iterable(crops))
        return np.split(rows, np.cumsum([len(request.boxes) for request in requests])[:-1])

    def embed_pictures(self, pictures: Iterable[Image]) -> NDArray[np.float32]:
        waiting, batches = iter(pictures), []
        while batch := list(islice(waiting, _BATCH_SIZE)):
            batches.append(self._embed(batch))
        return np.concatenate(batches)

    def _embed(self, pictures: list[Image]) -> NDArray[np.float32]:
        count = len(pictures)
        rows = self._part.call(as_matrix, pictures)
        if rows.ndim != 2 or len(rows) != count or not rows.size:
            raise self._part.wrong_result(
                f"gave an array of shape {rows.shape} for {count} pictures. It must give one row "
                "for each picture."
            )
        self._width = self._width or rows.shape[1]
        if rows.shape[1] != self._width:
            raise self._part.wrong_result(
                f"gave rows of width {rows.shape[1]}, after rows of width {self._width}."
            )
        if not (np.abs(rows) <= _FLOAT16_MAX).all():
            raise self._part.wrong_result(
                f"gave NaN, or a number beyond {_FLOAT16_MAX:,.0f}. Features are stored in float16."
            )
        return rows

"""The stages that decode videos. A video that fails to decode gets a fault in place of a result."""

import io
from collections.abc import Callable, Iterable, Mapping
from functools import partial
from itertools import islice
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray
from PIL.Image import Image, Resampling

from primprep.engine.arrays import matrix_columns
from primprep.engine.backend import Backend
from primprep.engine.results import Address
from primprep.engine.runner import Engine
from primprep.engine.stage import Stage
from primprep.scoring.pair_scores import checked_scores
from primprep.scoring.protocols import PairScorer
from primprep.stages.regions import as_float16
from primprep.stages.videos import Clips
from primprep.vision.regions import (
    Embedder,
    EmbedderBackend,
    RegionExtractor,
    RegionRequest,
    Size,
    Sizing,
)
from primprep.vision.video import VideoFault
from primschema.hashing import digest

# The size that ImageNet models are trained at. A whole frame need not be larger.
_FRAME_SIZING = Sizing(short_side=224, max_long_side=448, enlarge=False)
_BATCH_SIZE = 32
_VIDEOS_PER_PARTITION = 8


class _Video(NamedTuple):
    clips: Clips
    texts: tuple[str, ...] = ()

    def identity(self) -> str:
        return digest([self.clips.identity(), self.texts])

    def __str__(self) -> str:
        texts = f", with the texts {list(self.texts)}" if self.texts else ""
        return f"{self.clips.file.path}{texts}"


_Compute = Callable[[Iterable[Image], _Video, Any], NDArray[Any]]


def embed_frames(
    clips: Mapping[str, Clips], encoder: Backend[Embedder], engine: Engine
) -> dict[str, Address]:
    videos = {media_id: _Video(video) for media_id, video in clips.items()}
    return _run("frame-embeddings", _embed, videos, encoder, engine)


def extract_frames(
    clips: Mapping[str, Clips], extractor: Backend[RegionExtractor], engine: Engine
) -> dict[str, Address]:
    if isinstance(extractor, EmbedderBackend):
        return embed_frames(clips, extractor, engine)
    videos = {media_id: _Video(video) for media_id, video in clips.items()}
    return _run("frame-features", _extract, videos, extractor, engine)


def score_frames(
    clips: Mapping[str, Clips],
    texts: Mapping[str, list[str]],
    scorer: Backend[PairScorer],
    engine: Engine,
) -> dict[str, Address]:
    videos = {media_id: _Video(clips[media_id], tuple(texts[media_id])) for media_id in texts}
    return _run("frame-scores", _score, videos, scorer, engine)


def _run(
    name: str, compute: _Compute, videos: Mapping[str, _Video], model: Backend[Any], engine: Engine
) -> dict[str, Address]:
    each = partial(_each_video, compute)
    return engine.run_keyed(
        Stage(name, 1, each, _Video.identity, _VIDEOS_PER_PARTITION, model), videos
    )


def _each_video(compute: _Compute, videos: list[_Video], model: Any) -> pa.Table:
    matrices: list[NDArray[Any]] = []
    faults: list[str | None] = []
    for video in videos:
        try:
            matrices.append(compute(video.clips.frames(), video, model))
            faults.append(None)
        except VideoFault as fault:
            matrices.append(np.empty((0, 0), np.float16))
            faults.append(f"{fault}")
    return pa.table(matrix_columns(matrices) | {"fault": pa.array(faults, pa.string())})


def _embed(frames: Iterable[Image], video: _Video, encoder: Embedder) -> NDArray[np.float32]:
    return encoder.embed_pictures(frames)


def _score(frames: Iterable[Image], video: _Video, scorer: PairScorer) -> NDArray[np.float32]:
    return checked_scores(scorer, frames, video.clips.how_many, video.texts, video.clips.file.path)


def _extract(
    frames: Iterable[Image], video: _Video, extractor: RegionExtractor
) -> NDArray[np.float16]:
    requests = map(_whole_frame, frames)
    rows = []
    while batch := list(islice(requests, _BATCH_SIZE)):
        rows += extractor.extract(batch)
    return as_float16(np.concatenate(rows), video.clips.file.path)


def _whole_frame(frame: Image) -> RegionRequest:
    size = _FRAME_SIZING.apply(Size(*frame.size))
    file = io.BytesIO()
    frame.resize(size, Resampling.BILINEAR).save(file, "BMP")
    return RegionRequest(file.getvalue(), 1, np.array([[0, 0, *size]], np.float32))

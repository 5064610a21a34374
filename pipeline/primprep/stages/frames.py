"""The stages that decode videos. A video that fails to decode gets a fault in place of a result."""

import io
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from functools import partial
from itertools import islice
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray
from PIL.Image import Image

from primprep.engine.arrays import matrix_columns
from primprep.engine.backend import Backend
from primprep.engine.results import Address
from primprep.engine.runner import Engine
from primprep.engine.stage import Stage
from primprep.scoring.pair_scores import checked_scores
from primprep.scoring.protocols import PairScorer
from primprep.stages.regions import as_float16
from primprep.stages.videos import Clips
from primprep.vision.ahead import Stream, streamed_ahead
from primprep.vision.regions import (
    Embedder,
    EmbedderBackend,
    PreparingModel,
    RegionExtractor,
    RegionRequest,
    Size,
    Sizing,
)
from primprep.vision.video import Frame, VideoFault
from primschema.hashing import digest

# The size that ImageNet models are trained at. A whole frame need not be larger.
_FRAME_SIZING = Sizing(short_side=224, max_long_side=448, enlarge=False)
_BATCH_SIZE = 32
# A GPU's worker decodes many videos at once, and its threads run dry at the end of a partition.
_VIDEOS_PER_PARTITION, _VIDEOS_PER_GPU_PARTITION = 8, 128


class _Video(NamedTuple):
    clips: Clips
    texts: tuple[str, ...] = ()

    def identity(self) -> str:
        return digest([self.clips.identity(), self.texts])

    def frames_identity(self) -> str:
        return self.clips.identity()

    def __str__(self) -> str:
        texts = f", with the texts {list(self.texts)}" if self.texts else ""
        return f"{self.clips.file.path}{texts}"


class _Reader(NamedTuple):
    """A loaded model, split into the work for a decoding thread and the work for its own."""

    prepare: Callable[[Frame], Any]
    run: Callable[[Iterable[Any], _Video], NDArray[Any]]
    shrinks: bool = True
    """Whether prepared frames are small enough to hold those of a whole video."""


def embed_frames(
    clips: Mapping[str, Clips], encoder: Backend[Embedder], engine: Engine
) -> dict[str, Address]:
    return engine.run_keyed(_stage(_embedding, encoder, engine), _videos(clips))


def extract_frames(
    clips: Mapping[str, Clips], extractor: Backend[RegionExtractor], engine: Engine
) -> dict[str, Address]:
    return engine.run_keyed(_stage(_reading_features(extractor), extractor, engine), _videos(clips))


def score_frames(
    clips: Mapping[str, Clips],
    texts: Mapping[str, list[str]],
    scorer: Backend[PairScorer],
    engine: Engine,
) -> dict[str, Address]:
    with_texts = {media_id: clips[media_id] for media_id in texts}
    return engine.run_keyed(_stage(_scoring, scorer, engine), _videos(with_texts, texts))


def score_and_extract_frames(
    clips: Mapping[str, Clips],
    texts: Mapping[str, list[str]] | None,
    scorer: Backend[PairScorer] | Backend[Embedder],
    extractor: Backend[RegionExtractor],
    engine: Engine,
) -> list[dict[str, Address]]:
    """`score_frames`, or with no `texts` `embed_frames`, and `extract_frames`, decoding once."""
    readers = _embedding if texts is None else _scoring, _reading_features(extractor)
    stages = _stage(readers[0], scorer, engine), _stage(readers[1], extractor, engine)
    both = partial(_read_videos, readers, engine.runs_on_gpu(scorer))
    videos = _videos(clips, texts)
    results = engine.run_together(stages, both, videos.values())
    return [{id_: each.address(video) for id_, video in videos.items()} for each in results]


def _videos(
    clips: Mapping[str, Clips], texts: Mapping[str, list[str]] | None = None
) -> dict[str, _Video]:
    return {id_: _Video(each, tuple((texts or {}).get(id_, ()))) for id_, each in clips.items()}


def _reading_features(extractor: Backend[RegionExtractor]) -> Callable[[Any], _Reader]:
    return _embedding if isinstance(extractor, EmbedderBackend) else _extracting


def _stage(reader: Callable[[Any], _Reader], model: Backend[Any], engine: Engine) -> Stage[_Video]:
    names = {
        _embedding: "frame-embeddings",
        _extracting: "frame-features",
        _scoring: "frame-scores",
    }
    on_gpu = engine.runs_on_gpu(model)
    return Stage(
        name=names[reader],
        version=2,
        compute=partial(_read_with_one_model, reader, on_gpu),
        identify=_Video.identity if reader is _scoring else _Video.frames_identity,
        partition_size=_VIDEOS_PER_GPU_PARTITION if on_gpu else _VIDEOS_PER_PARTITION,
        backend=model,
        cut_by=_Video.frames_identity,
    )


def _embedding(encoder: Embedder) -> _Reader:
    if isinstance(encoder, PreparingModel):
        return _Reader(
            lambda frame: encoder.prepare(frame.image()),
            lambda pixels, _: encoder.run_prepared(pixels),
        )
    return _Reader(Frame.image, lambda frames, _: encoder.embed_pictures(frames), shrinks=False)


def _scoring(scorer: PairScorer) -> _Reader:
    def run(score: PairScorer, frames: Iterable[Any], video: _Video) -> NDArray[np.float32]:
        if not video.texts:  # It is here only for its features.
            return np.empty((0, 0), np.float32)
        clips = video.clips
        return checked_scores(score, frames, clips.how_many, video.texts, clips.file.path)

    if isinstance(scorer, PreparingModel):
        score: Any = scorer.run_prepared
        return _Reader(lambda frame: scorer.prepare(frame.image()), partial(run, score))
    return _Reader(Frame.image, partial(run, scorer), shrinks=False)


def _extracting(extractor: RegionExtractor) -> _Reader:
    def run(frames: Iterable[RegionRequest], video: _Video) -> NDArray[np.float16]:
        requests, rows = iter(frames), []
        while batch := list(islice(requests, _BATCH_SIZE)):
            rows += extractor.extract(batch)
        return as_float16(np.concatenate(rows), video.clips.file.path)

    return _Reader(_whole_frame, run)


def _whole_frame(frame: Frame) -> RegionRequest:
    size = _FRAME_SIZING.apply(Size(*frame.size))
    file = io.BytesIO()
    frame.image(size).save(file, "BMP")
    return RegionRequest(file.getvalue(), 1, np.array([[0, 0, *size]], np.float32))


def _read_with_one_model(
    reader: Callable[[Any], _Reader], on_gpu: bool, videos: list[_Video], model: Any
) -> pa.Table:
    return _read_videos([reader], on_gpu, videos, [model])[0]


def _read_videos(
    kinds: Sequence[Callable[[Any], _Reader]], on_gpu: bool, videos: list[_Video], models: list[Any]
) -> list[pa.Table]:
    """A table for each model."""
    readers = [kind(model) for kind, model in zip(kinds, models, strict=True)]

    def prepared(video: _Video) -> Stream[list[Any]]:
        for frame in video.clips.frames():
            yield [reader.prepare(frame) for reader in readers]

    matrices: list[list[NDArray[Any]]] = []
    faults: list[str | None] = []
    with streamed_ahead(list(map(prepared, videos)), _count_bytes, on_gpu) as streams:
        for video, frames in zip(videos, streams, strict=True):
            try:
                matrices.append(_read_video(readers, frames, video))
                faults.append(None)
            except VideoFault as fault:
                matrices.append([np.empty((0, 0), np.float16)] * len(readers))
                faults.append(f"{fault}")
    return [
        pa.table(matrix_columns(list(column)) | {"fault": pa.array(faults, pa.string())})
        for column in zip(*matrices, strict=True)
    ]


def _read_video(
    readers: list[_Reader], frames: Iterator[list[Any]], video: _Video
) -> list[NDArray[Any]]:
    """One model reads the frames as they come, and the frames of any other are held until then."""
    first = min(range(len(readers)), key=lambda index: readers[index].shrinks)
    held: list[list[Any]] = []

    def passing() -> Iterator[Any]:
        for forms in frames:
            picture, forms[first] = forms[first], None
            held.append(forms)
            yield picture

    pictures = passing()
    matrix = readers[first].run(pictures, video)
    deque(pictures, maxlen=0)  # It need not have read them all.
    return [
        matrix if index == first else reader.run((forms[index] for forms in held), video)
        for index, reader in enumerate(readers)
    ]


def _count_bytes(forms: list[Any]) -> int:
    return sum(map(_bytes_of, forms))


def _bytes_of(picture: Any) -> int:
    if isinstance(picture, Image):
        return 4 * picture.width * picture.height
    return len(picture.data) if isinstance(picture, RegionRequest) else int(picture.nbytes)

"""One frame a second from video files, for a model that only takes a checksum of each."""

import os
import zlib
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from functools import partial
from itertools import islice
from pathlib import Path
from typing import Any

import av
import numpy as np
from PIL.Image import Image

from primprep.engine.arrays import MatrixReader
from primprep.engine.backend import Backend
from primprep.engine.cluster import Cluster
from primprep.engine.runner import Engine
from primprep.stages.frames import embed_frames
from primprep.stages.videos import Clips
from primprep.vision.video import probe_video
from primschema.manifest import ModelRecord

from .bench import Bench, Unavailable
from .timing import Row, Way, require
from .videos import checked_clips, copies, panning_video

# PyAV's two ways to RGB differ several times in speed, so each is a baseline.
_CONVERSIONS: dict[str, Callable[[av.VideoFrame], Any]] = {
    "Video frames, against to_image": lambda frame: frame.to_image(),
    "Video frames, against to_ndarray": lambda frame: frame.to_ndarray(format="rgb24"),
}


class _Checksums:
    def __init__(self, device: str) -> None:
        """It runs anywhere, so a worker without a GPU can play a GPU's worker."""

    def prepare(self, picture: Image) -> Any:
        return _checksum(np.asarray(picture))

    def run_prepared(self, pixels: Iterable[Any]) -> Any:
        return np.stack(list(pixels))


_MODEL: Backend[Any] = Backend(
    ModelRecord(name="checksums", weights_sha256=""), _Checksums, uses_gpu=True
)


def _checksum(pixels: Any) -> Any:
    return np.frombuffer(zlib.crc32(np.ascontiguousarray(pixels)).to_bytes(4), np.uint8)


def decoding(bench: Bench) -> Iterator[Row]:
    if len(os.sched_getaffinity(0)) < 2:
        raise Unavailable("it needs two cores")
    real = bench.real("activitynet-videos")
    if bench.data and not real:
        print(f"There is no {bench.data / 'activitynet-videos'}, so a generated video stands in.")
    originals = sorted(real.glob("*.mp4"))[:8] if real else [panning_video(bench)]
    rounds = 1 if bench.miniature else max(1, round(bench.scale * 64 / len(originals)))
    videos = copies(originals, max(2, rounds * len(originals)), bench.folder())
    few = videos[: max(1, rounds // 16) * len(originals)]
    seconds = {video: int(probe_video(video).duration) for video in videos}
    count = sum(seconds.values())

    def convert_every_frame(convert: Callable[[av.VideoFrame], Any]) -> list[Any]:
        return [_plain_loop(video, seconds[video], convert) for video in few]

    def embed(cluster: Cluster, clips: dict[str, Clips] | None = None) -> list[Any]:
        engine = Engine(cluster, bench.emptied("empty-cache"))
        addresses = embed_frames(clips or checked_clips(seconds, engine), _MODEL, engine)
        return [np.array(rows) for rows in map(MatrixReader(), addresses.values())]

    def same_pixels(expected: list[Any], found: list[Any]) -> str:
        require(all(map(np.array_equal, expected, found)), "other pixels")
        return "the same pixels"

    def way(work: str, run: Callable[[], Any], target: str) -> Way:
        return Way(work, run, same_pixels, bench.target(target, target))

    with _on_cores(2), Cluster(workers=2) as cluster:
        cluster.client.run(exec, f"import {__name__}")
        clips = checked_clips(seconds, Engine(cluster, bench.folder()))
        first = dict(islice(clips.items(), 1))
        embed(cluster, first)
        for work, convert in _CONVERSIONS.items():
            ours = way(work, partial(embed, cluster), "3x")
            in_few = sum(seconds[video] for video in few)
            yield Row(partial(convert_every_frame, convert), [ours], count, "frames", in_few)

    with _gpu_worker(cores=1) as one, _gpu_worker(cores=2) as two:
        for cluster in (one, two):
            embed(cluster, first)
        ours = way("One model worker, 2 cores against 1", partial(embed, two, clips), "1.7x")
        yield Row(partial(embed, one, clips), [ours], count, "frames")


def _plain_loop(video: Path, seconds: int, convert: Callable[[av.VideoFrame], Any]) -> Any:
    """The checksum of the frame on display in the middle of each second."""
    checksums, shown = [], None
    with av.open(video) as container:
        for frame in container.decode(video=0):
            if frame.time > len(checksums) + 0.5 + 1e-6:
                checksums.append(_checksum(shown))
            shown = convert(frame)
    return np.stack([*checksums, _checksum(shown)][:seconds])


@contextmanager
def _on_cores(count: int) -> Iterator[None]:
    """Limits this thread, and the threads and processes that it starts."""
    cores = os.sched_getaffinity(0)
    os.sched_setaffinity(0, sorted(cores)[:count])
    try:
        yield
    finally:
        os.sched_setaffinity(0, cores)


@contextmanager
def _gpu_worker(cores: int) -> Iterator[Cluster]:
    with Cluster(workers=1) as cluster:
        cluster.gpu_count = 1
        with _on_cores(cores):
            cluster.client.run(exec, f"import {__name__}")
        yield cluster

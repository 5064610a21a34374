"""CLIP ViT-B/32 on one frame a second of 480p H.264 videos. Both sides have their model loaded."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

import av
import numpy as np
from PIL import Image

from primprep.engine.arrays import MatrixReader
from primprep.engine.ledger import Ledger
from primprep.engine.results import Address
from primprep.engine.runner import Engine
from primprep.sources.corpus import Media
from primprep.stages.frames import embed_frames
from primprep.stages.videos import Clips, check_videos
from primprep.vision.clip import find_clip

from .bench import Bench
from .clip import PlainClip, bare_forward_pass
from .models import clip_name
from .pictures import photographs, running_workers
from .timing import Row, Way, least_cosine

_RATE, _SIZE = 24, (640, 480)


def frames(bench: Bench) -> Iterator[Row]:
    seconds = 3 if bench.miniature else 30
    count = bench.size(cpu=32, gpu=16, miniature=2)
    videos = _copies(_panning_video(bench, seconds), count)
    few = videos[: bench.size(cpu=4, gpu=4, miniature=2)]
    clip = PlainClip(clip_name(bench), bench.device)
    backend = find_clip(clip_name(bench), bench.precision)

    def decode_every_frame() -> list[Any]:
        rows = []
        for video in few:
            with av.open(video) as container:
                numbered = enumerate(container.decode(video=0))
                middles = [frame.to_image() for n, frame in numbered if n % _RATE == _RATE // 2]
            rows.append(clip.pictures(middles))
        return rows

    def ours(videos: list[Path] = videos) -> list[Address]:
        engine = Engine(cluster, bench.emptied("empty-cache"))
        media = [Media(video.stem, "train", video.parent, video.name, None) for video in videos]
        _, files = check_videos(media, None, engine, Ledger(), skip_missing=False)
        clips = {name: Clips(file, seconds, seconds) for name, file in files.items()}
        return list(embed_frames(clips, backend, engine).values())

    def agreement(expected: list[Any], addresses: list[Address]) -> str:
        found = np.concatenate(list(map(MatrixReader(), addresses[: len(few)])))
        return least_cosine(np.concatenate(expected), found, backend.record.precision)

    with running_workers(bench) as cluster:
        ours(videos[: 4 if bench.on_gpu else None])  # Loads the model, on each worker that runs it.
        ways = [
            Way("CLIP frames, files to cache", ours, agreement),
            bare_forward_pass(clip, backend.record.precision, count * seconds),
        ]
        yield Row(decode_every_frame, ways, count * seconds, "frames", len(few) * seconds)


def _panning_video(bench: Bench, seconds: int) -> Path:
    """Each second pans over another photograph."""
    scenes = [Image.open(each.file) for each in photographs(bench, seconds, 1, short_side=600)]
    with av.open(file := bench.folder() / "video.mp4", "w") as container:
        stream = container.add_stream("libx264", _RATE, {"preset": "veryfast"})
        stream.width, stream.height = _SIZE
        for scene in scenes:
            for step in range(0, 2 * _RATE, 2):
                view = scene.crop((step, step, step + _SIZE[0], step + _SIZE[1]))
                container.mux(stream.encode(av.VideoFrame.from_image(view)))
        container.mux(stream.encode())
    return file


def _copies(video: Path, count: int) -> list[Path]:
    """They differ in a box that players skip, since the project reads equal files once."""
    files = [video.with_stem(f"copy{number}") for number in range(count)]
    for number, file in enumerate(files):
        file.write_bytes(video.read_bytes() + (12).to_bytes(4) + b"free" + number.to_bytes(4))
    return files

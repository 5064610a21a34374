"""CLIP ViT-B/32 on one frame a second of 480p H.264 videos. Both sides have their model loaded."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

import av
import numpy as np

from primprep.engine.arrays import MatrixReader
from primprep.engine.results import Address
from primprep.engine.runner import Engine
from primprep.stages.frames import embed_frames
from primprep.vision.clip import find_clip

from .bench import Bench
from .clip import PlainClip, bare_forward_pass
from .models import clip_name
from .pictures import running_workers
from .timing import Row, Way, least_cosine
from .videos import RATE, checked_clips, copies, panning_seconds, panning_video


def frames(bench: Bench) -> Iterator[Row]:
    seconds = panning_seconds(bench)
    count = bench.size(cpu=32, gpu=128, miniature=2)
    videos = copies([panning_video(bench)], count, bench.folder())
    few = videos[: bench.size(cpu=4, gpu=4, miniature=2)]
    clip = PlainClip(clip_name(bench), bench.device)
    backend = find_clip(clip_name(bench), bench.precision)

    def decode_every_frame() -> list[Any]:
        rows = []
        for video in few:
            with av.open(video) as container:
                numbered = enumerate(container.decode(video=0))
                middles = [frame.to_image() for n, frame in numbered if n % RATE == RATE // 2]
            rows.append(clip.pictures(middles))
        return rows

    def ours(videos: list[Path] = videos) -> list[Address]:
        engine = Engine(cluster, bench.emptied("empty-cache"))
        clips = checked_clips(dict.fromkeys(videos, seconds), engine)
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

"""Inputs of the rows that decode videos."""

from collections.abc import Mapping
from itertools import cycle
from pathlib import Path

import av
from PIL import Image

from primprep.engine.ledger import Ledger
from primprep.engine.runner import Engine
from primprep.sources.corpus import Media
from primprep.stages.videos import Clips, check_videos

from .bench import Bench
from .pictures import photographs

RATE, _SIZE = 24, (640, 480)


def panning_seconds(bench: Bench) -> int:
    return 3 if bench.miniature else 30


def panning_video(bench: Bench) -> Path:
    """480p H.264, in which each second pans over another photograph."""
    pictures = photographs(bench, panning_seconds(bench), 1, short_side=600)
    with av.open(file := bench.folder() / "video.mp4", "w") as container:
        stream = container.add_stream("libx264", RATE, {"preset": "veryfast"})
        stream.width, stream.height = _SIZE
        for scene in (Image.open(each.file) for each in pictures):
            for step in range(0, 2 * RATE, 2):
                view = scene.crop((step, step, step + _SIZE[0], step + _SIZE[1]))
                container.mux(stream.encode(av.VideoFrame.from_image(view)))
        container.mux(stream.encode())
    return file


def copies(videos: list[Path], count: int, folder: Path) -> list[Path]:
    """They differ in a box that players skip, since the project reads equal files once."""
    files = [folder / f"copy{number}.mp4" for number in range(count)]
    for number, (file, video) in enumerate(zip(files, cycle(videos))):
        file.write_bytes(video.read_bytes() + (12).to_bytes(4) + b"free" + number.to_bytes(4))
    return files


def checked_clips(seconds: Mapping[Path, int], engine: Engine) -> dict[str, Clips]:
    """A clip for each second of each video."""
    media = [Media(video.stem, "train", video.parent, video.name, None) for video in seconds]
    _, files = check_videos(media, None, engine, Ledger(), skip_missing=False)
    return {video.stem: Clips(files[video.stem], count, count) for video, count in seconds.items()}

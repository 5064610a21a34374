"""Find and check each video, and choose one frame for each of its clips."""

from collections.abc import Iterator
from dataclasses import replace
from functools import cache
from operator import attrgetter
from pathlib import Path
from typing import NamedTuple
from unicodedata import normalize

import pyarrow as pa

from primprep.engine.backend import library_versions
from primprep.engine.ledger import Ledger
from primprep.engine.runner import Engine
from primprep.engine.stage import Stage
from primprep.scoring.effects.visual import clip_middles
from primprep.sources.corpus import Media, drop_media
from primprep.sources.files import files_below
from primprep.sources.files.media import VIDEOS, MediaFile, digest_files, locate
from primprep.vision.video import DECODING_VERSION, Frame, VideoFault, frames_at, probe_video

VIDEO_SUFFIXES = (".mp4", ".mkv", ".webm", ".avi", ".mov", ".m4v", ".mpg", ".mpeg", ".flv", ".ogv")
_SCHEMA = pa.schema([("duration", pa.float64()), ("fault", pa.string())])
# Re-encoding moves a video's end a little. A larger difference means a different edit.
_SLACK_SECONDS, _SLACK_SHARE = 1.0, 0.05


class Clips(NamedTuple):
    file: MediaFile
    duration: float
    how_many: int

    def identity(self) -> str:
        return f"{self.file.digest} {self.duration!r} {self.how_many} {_decoder()}"

    def frames(self) -> Iterator[Frame]:
        """The middle frame of each clip. Raises VideoFault if the stream is damaged."""
        self.file.check()
        return frames_at(self.file.path, clip_middles(self.duration, self.how_many).tolist())


@cache
def _decoder() -> str:
    return f"{library_versions('av')['av']} {DECODING_VERSION}"


def locate_videos(
    media: list[Media], folder: Path | None, ledger: Ledger, skip_missing: bool
) -> list[tuple[Media, Path]]:
    listing = cache(_videos_below)

    def with_file(record: Media) -> Media:
        root = folder or record.folder
        stem = normalize("NFC", record.id)
        # TACoS's ids end in .avi, even where its videos have been converted.
        stems = (stem, stem.removeprefix("v_"), f"v_{stem}", stem.removesuffix(".avi"))
        found = next(filter(None, map(listing(root).get, stems)), f"{record.id}.mp4")
        return replace(record, folder=root, file=record.file or found)

    return locate(list(map(with_file, media)), VIDEOS, ledger, skip_missing)


def check_videos(
    media: list[Media], folder: Path | None, engine: Engine, ledger: Ledger, skip_missing: bool
) -> tuple[list[Media], dict[str, MediaFile]]:
    """Return the media whose videos are valid, with their durations, and the videos by media id."""
    present = locate_videos(media, folder, ledger, skip_missing)
    files = digest_files([path for _, path in present])
    stage: Stage[MediaFile] = Stage(
        "videos",
        DECODING_VERSION,
        _probe,
        attrgetter("digest"),
        32,
        libraries=library_versions("av"),
    )
    probed = engine.run(stage, files).read(files, *_SCHEMA.names)

    sound, videos = [], {}
    for (record, _), file, row in zip(present, files, probed, strict=True):
        if fault := row["fault"] or length_disagreement(record.duration, row["duration"]):
            drop_media(ledger, record, f"{file.path.name}: {fault}")
        else:
            sound.append(replace(record, duration=record.duration or row["duration"]))
            videos[record.id] = file
    return sound, videos


def _videos_below(root: Path) -> dict[str, str]:
    """Relative paths by stem. Downloads often come in subfolders."""
    paths = sorted(files_below(root))
    videos = (path for path in reversed(paths) if path.suffix.lower() in VIDEO_SUFFIXES)
    return {normalize("NFC", path.stem): str(path.relative_to(root)) for path in videos}


def _probe(files: list[MediaFile], _: None) -> pa.Table:
    rows: list[dict[str, object]] = []
    for file in files:
        file.check()
        try:
            rows.append({"duration": probe_video(file.path).duration})
        except VideoFault as fault:
            rows.append({"fault": str(fault)})
    return pa.Table.from_pylist(rows, _SCHEMA)


def length_disagreement(annotated: float | None, actual: float) -> str | None:
    if annotated and abs(annotated - actual) > max(_SLACK_SECONDS, _SLACK_SHARE * annotated):
        return f"it lasts {actual:.2f} s, but is annotated as {annotated:.2f} s"
    return None

"""What the video corpora share: where their videos are, and the format of ActivityNet Captions."""

from collections.abc import Iterable
from pathlib import Path
from typing import Any

from primprep.sources.corpus import Media, ReadOptions
from primprep.sources.files import AnnotationFiles, first_folder
from primprep.sources.labelled import LabelledCollector, as_duration
from primschema._shared.console import warn

_VIDEO_FOLDERS = ("videos", "Charades_v1_480", "Charades_v1")


def video_folder(source: Path, options: ReadOptions) -> Path:
    usual = [source / name for name in _VIDEO_FOLDERS]
    return options.images or first_folder(usual, usual[0])


def read_splits(
    files: AnnotationFiles, splits: Iterable[str], folder: Path, collector: LabelledCollector
) -> None:
    """Read files in the format of ActivityNet Captions, which both compositional corpora use.

    <split>.json maps each video's id to its `duration` and the parallel lists `sentences` and
    `timestamps`.
    """
    for split in splits:
        name = f"{split}.json"
        videos = files.document(name) if files.has(name) else {}
        if not videos:
            warn(f"{files.origin(name)} is missing or empty, so there is no {split} split.")
        for video_id, entry in videos.items():
            media = collector.media(video_id, split, folder)
            where = f"{name} video {video_id}"
            _read_video(entry if isinstance(entry, dict) else {}, media, where, split, collector)


def _read_video(
    entry: dict[str, Any], media: Media | None, where: str, split: str, collector: LabelledCollector
) -> None:
    sentences, timestamps = entry.get("sentences"), entry.get("timestamps")
    if not isinstance(sentences, list) or not isinstance(timestamps, list):
        collector.bad_text(where, 'it needs the lists "sentences" and "timestamps"')
        return
    try:
        duration = as_duration(entry.get("duration"))
        if len(sentences) != len(timestamps):
            raise ValueError(f"{len(sentences)} sentences, but {len(timestamps)} timestamps")
    except ValueError as fault:
        for number in range(1, max(len(sentences), len(timestamps)) + 1):
            collector.bad_text(f"{where} query {number}", str(fault))
        return
    if media and duration:
        media.duration = media.duration or duration
        if duration != media.duration:
            reason = f"kept the duration {media.duration} s, where {split}.json gives {duration} s"
            collector.ledger.repair("media", media.id, reason)
    for number, (sentence, times) in enumerate(zip(sentences, timestamps, strict=True), start=1):
        collector.add_query(media, f"{where} query {number}", split, sentence, times)

"""What the video corpora share: where their videos are, and the format of ActivityNet Captions."""

from collections.abc import Iterable
from pathlib import Path

from primprep.engine.ledger import Ledger
from primprep.sources.corpus import ReadOptions
from primprep.sources.files import AnnotationFiles, first_folder
from primprep.sources.files.split_names import split_in
from primprep.sources.files.unread_splits import warn_of_unread_splits
from primprep.sources.tvg.queries import COLUMNS, QueryCollector
from primschema._shared.console import warn
from primschema._shared.table_files import Table

_VIDEO_FOLDERS = ("videos", "Charades_v1_480", "Charades_v1")


def video_folder(source: Path, options: ReadOptions) -> Path:
    usual = [source / name for name in _VIDEO_FOLDERS]
    return options.images or first_folder(usual, usual[0])


def read_splits(
    files: AnnotationFiles, splits: Iterable[str], ledger: Ledger, options: ReadOptions
) -> QueryCollector:
    """Read each <split>.json, which maps a video's id to a record of its queries."""
    collector, folder = QueryCollector(ledger), video_folder(files.root, options)
    columns, names = COLUMNS.renamed(options.columns), {f"{split}.json": split for split in splits}
    for name, split in names.items():
        videos = files.document(name) if files.has(name) else {}
        if not videos:
            warn(f"{files.origin(name)} is missing or empty, so there is no {split} split.")
        entries = ((key, entry if isinstance(entry, dict) else {}) for key, entry in videos.items())
        for video_id, values, *_ in Table(entries, columns):
            record = {key: value for key, value in values.items() if value is not None}
            media = collector.media(video_id, split, folder)
            collector.add_video(media, f"{name} video {video_id}", split, record)
    unread = [name for name in files.names() if name not in names and _is_a_split(name)]
    warn_of_unread_splits(files.root, unread)
    return collector


def _is_a_split(name: str) -> bool:
    stem, _, suffix = name.lower().rpartition(".")
    # ActivityNet's download has train_ids.json, which lists only ids.
    return suffix == "json" and bool(split_in(stem)) and not stem.endswith("_ids")

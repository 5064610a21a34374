"""Where a corpus's videos usually are."""

from pathlib import Path

from primprep.sources.corpus import ReadOptions
from primprep.sources.files import first_folder

_USUAL = ("videos", "Charades_v1_480", "Charades_v1")


def video_folder(source: Path, options: ReadOptions) -> Path:
    return options.images or first_folder((source / name for name in _USUAL), source / _USUAL[0])

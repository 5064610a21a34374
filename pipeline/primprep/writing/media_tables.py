"""Write each split's table of images or videos: their file names, and all their texts."""

import re
from collections.abc import Mapping, Sequence
from pathlib import Path, PureWindowsPath

import pyarrow as pa
import pyarrow.parquet as pq

from primprep.sources.corpus import Media
from primprep.sources.files.media import MediaFile
from primschema.manifest import FileRecord, media_table_name
from primschema.tables import MEDIA
from primschema.writer import seal

_MAY_BE_ANCHORED = re.compile(r"[/\\]|.:", re.DOTALL)


def write_media_tables(
    folder: Path, splits: Mapping[str, Sequence[Media]], opened: Mapping[str, MediaFile]
) -> dict[str, FileRecord]:
    files = {}
    for split, media in splits.items():
        rows = [
            {
                "media_id": record.id,
                "file": _file_name(record, opened.get(record.id)),
                "file_xxh3": opened[record.id].digest if record.id in opened else None,
                "texts": [(text.id, text.text) for text in record.texts],
            }
            for record in media
        ]
        name = media_table_name(split)
        (folder / name).parent.mkdir(exist_ok=True)
        pq.write_table(pa.Table.from_pylist(rows, MEDIA), folder / name, compression="zstd")
        files[name] = seal(folder / name)
    return files


def _file_name(record: Media, opened: MediaFile | None) -> str | None:
    """As the source names it, but never a full path: a dataset says nothing of the machine."""
    if record.file is None:
        return opened.path.name if opened else None
    if not _MAY_BE_ANCHORED.match(record.file):  # Most names are not, and a path is slow to make.
        return record.file
    path = PureWindowsPath(record.file)
    return path.name if path.anchor else record.file

"""GQA's objects: gqa_objects_<n>.h5, and gqa_objects_info.json, which maps images to rows."""

from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

from primprep.sources.features.arrays import Imported, checked
from primprep.sources.features.files import FeatureFile, digest_files, kept_open
from primprep.sources.features.hdf5 import open_hdf5
from primprep.sources.features.members import unpadded
from primprep.sources.features.store import FeatureRef, Index
from primprep.sources.files import parse_json, read_text, unique_keys
from primschema.errors import PrimError
from primschema.hashing import digest

INFO = "gqa_objects_info.json"
_KEYS = ("file", "idx", "objectsNum", "width", "height")


class _Entry(NamedTuple):
    part: int
    row: int
    objects: int
    width: int
    height: int


def index(folder: Path) -> Index:
    info = FeatureFile.at(folder / INFO)
    entries = _read_info(info.path)
    paths = {entry.part: folder / f"gqa_objects_{entry.part}.h5" for entry in entries.values()}
    # The images of a file that was not downloaded are missing, as in any other import.
    files = {part: FeatureFile.at(path) for part, path in paths.items() if path.is_file()}
    digests = digest_files([info, *files.values()])
    refs = [
        FeatureRef(key, digest([digests[file], entry]), file, partial(_load, entry))
        for key, entry in entries.items()
        if (file := files.get(entry.part))
    ]
    return Index(refs, digests)


def _read_info(path: Path) -> dict[str, _Entry]:
    document = parse_json(read_text(path), str(path), object_pairs_hook=unique_keys)
    if not isinstance(document, dict):
        raise PrimError(f"{path} is not a JSON object. Fetch it again.")
    entries = {}
    for key, entry in document.items():
        given = {"idx": entry.get("index")} | entry if isinstance(entry, dict) else {}
        values: list[Any] = [given.get(name) for name in _KEYS]
        if not all(isinstance(value, int) and value >= 0 for value in values):
            raise PrimError(
                f"{path}, image {key}: it needs {', '.join(_KEYS)} as whole numbers. "
                "Fetch it again."
            )
        entries[key] = _Entry(*values)
    return entries


def _load(entry: _Entry, file: FeatureFile) -> Imported:
    with kept_open(file, open_hdf5) as stacks:
        features, boxes = stacks.read("features", entry.row), stacks.read("bboxes", entry.row)
    return checked(*unpadded(features, boxes, entry.objects), (entry.width, entry.height))

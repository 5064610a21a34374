"""GQA's object features: gqa_objects_<n>.h5, with gqa_objects_info.json to say whose each row is."""

from functools import partial
from pathlib import Path

from primprep.imports.arrays import Imported, checked
from primprep.imports.files import FeatureFile, digest_files, kept_open
from primprep.imports.hdf5 import open_hdf5
from primprep.imports.members import unpadded
from primprep.imports.store import FeatureRef, Index
from primprep.sources.files import parse_json, read_text, unique_keys
from primschema.errors import PrimError
from primschema.hashing import digest

INFO = "gqa_objects_info.json"
_KEYS = ("file", "idx", "objectsNum", "width", "height")


def index(folder: Path) -> Index:
    info = FeatureFile.at(folder / INFO)
    entries = _read_info(info.path)
    paths = {number: folder / f"gqa_objects_{number}.h5" for number, *_ in entries.values()}
    # The images of a file that was not downloaded are missing, as in any other import.
    files = {number: FeatureFile.at(path) for number, path in paths.items() if path.is_file()}
    digests = digest_files([info, *files.values()])
    refs = [
        FeatureRef(key, digest([digests[file], entry]), file, partial(_load, *entry))
        for key, (number, *entry) in entries.items()
        if (file := files.get(number))
    ]
    return Index(refs, digests)


def _read_info(path: Path) -> dict[str, list[int]]:
    document = parse_json(read_text(path), str(path), object_pairs_hook=unique_keys)
    if not isinstance(document, dict):
        raise PrimError(f"{path} is not a JSON object. Fetch it again.")
    entries = {}
    for key, entry in document.items():
        given = {"idx": entry.get("index")} | entry if isinstance(entry, dict) else {}
        entries[key] = [given.get(name, -1) for name in _KEYS]
        if not all(isinstance(value, int) and value >= 0 for value in entries[key]):
            raise PrimError(
                f"{path}, image {key}: it needs {', '.join(_KEYS)} as whole numbers. "
                "Fetch it again."
            )
    return entries


def _load(row: int, count: int, width: int, height: int, file: FeatureFile) -> Imported:
    with kept_open(file, open_hdf5) as stacks:
        features, boxes = stacks.read("features", row), stacks.read("bboxes", row)
    return checked(*unpadded(features, boxes, count), (width, height))

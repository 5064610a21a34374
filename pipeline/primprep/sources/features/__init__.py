"""Import precomputed features from HDF5, NumPy or TSV files. Nothing is ever unpickled."""

import hashlib
import os
import re
from collections import defaultdict
from pathlib import Path

from primprep.sources.features import containers, folder, gqa_objects, tsv
from primprep.sources.features.arrays import FeatureFault, Imported
from primprep.sources.features.files import FeatureFile
from primprep.sources.features.hdf5 import open_hdf5
from primprep.sources.features.numpy_files import Npz
from primprep.sources.features.store import FeatureRef, FeatureStore, Index
from primprep.sources.files import files_below
from primschema.errors import PrimError

__all__ = ["FeatureFault", "FeatureRef", "FeatureStore", "Imported", "open_features"]

_FILE_NAMES = {
    "hdf5": re.compile(r"\.(h5|hdf5?)$"),
    "numpy": re.compile(r"\.np[yz]$"),
    # The original download numbers its parts: test2015_resnet101_faster_rcnn_genome.tsv.0
    "tsv": re.compile(r"\.tsv(\.\d+)?$"),
}
_FORMATS = (
    "an HDF5 (.h5, .hdf5), .npz or bottom-up-attention .tsv file, or a folder of HDF5, of .tsv, "
    "or of .npy and .npz files"
)


def open_features(path: Path) -> FeatureStore:
    """Index and digest an import. Arrays are read later, an image or a video at a time."""
    path = path.absolute()
    if not path.exists():
        raise PrimError(f"`features='{path}'` does not exist.")
    if path.name == gqa_objects.INFO:
        path = path.parent
    try:
        kind, found = _index(path)
    except OSError as error:
        raise PrimError(f"`features='{path}'` cannot be read ({error}).") from None
    if not found.refs:
        raise PrimError(f"`features='{path}'` holds no features. Give {_FORMATS}.")
    origin = {"format": kind, "name": path.resolve().name, "sha256": _sha256(path, found)}
    return FeatureStore(found.refs, origin)


def _index(path: Path) -> tuple[str, Index]:
    if (path / gqa_objects.INFO).is_file():
        return "gqa-objects", gqa_objects.index(path)
    kind, files = _files_of_one_kind(path)
    if kind == "hdf5":
        return kind, containers.index(open_hdf5, files)
    if kind == "tsv":
        return kind, tsv.index(files)
    if path.is_dir():
        return "folder", folder.index(path, files)
    if path.suffix.lower() == ".npy":
        raise PrimError(
            f"`features='{path}'` is one array, with no ids. Give a folder with a file for each "
            "image or video, or an .npz file that also has their ids."
        )
    return "npz", containers.index(Npz, files)


def _files_of_one_kind(path: Path) -> tuple[str, list[FeatureFile]]:
    kinds = defaultdict(list)
    for file in files_below(path) if path.is_dir() else [path]:
        for kind, pattern in _FILE_NAMES.items():
            if pattern.search(file.name.lower()):
                kinds[kind].append(FeatureFile.at(file))
    if not kinds:
        raise PrimError(
            f"`features='{path}'` is not {_FORMATS}. Pickles (.pkl, .pt) are never opened: "
            "convert them first."
        )
    if len(kinds) > 1:
        examples = " and ".join(files[0].path.name for files in kinds.values())
        raise PrimError(
            f"`features='{path}'` mixes formats, such as {examples}. Name one file, or a folder "
            "of one format."
        )
    return kinds.popitem()


def _sha256(path: Path, found: Index) -> str:
    """A file's SHA-256. For a folder, the SHA-256 of what `sha256sum` prints for its files."""
    if not path.is_dir():
        (sha256,) = found.digests.values()
        return sha256
    names = {file.path.relative_to(path).as_posix(): sha for file, sha in found.digests.items()}
    listing = "".join(f"{names[name]}  {name}\n" for name in sorted(names))
    return hashlib.sha256(os.fsencode(listing)).hexdigest()

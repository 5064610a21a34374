"""A folder with an .npy or .npz file for each image or video, named by its id."""

from contextlib import closing
from pathlib import Path

from primprep.sources.features.arrays import Imported, checked
from primprep.sources.features.containers import faults_are_fatal, ignoring_damage
from primprep.sources.features.files import FeatureFile, digest_files
from primprep.sources.features.members import features_name, read_entry
from primprep.sources.features.numpy_files import Npz, read_npy
from primprep.sources.features.store import FeatureRef, Index


def index(root: Path, files: list[FeatureFile]) -> Index:
    if first := next((file.path for file in files if _is_npz(file.path)), None):
        remedy = "If it holds many images or videos, give `features=` the file itself."
        with faults_are_fatal(first, remedy), ignoring_damage(), closing(Npz(first)) as arrays:
            features_name(arrays.names)
    digests = digest_files(files)
    refs = [
        FeatureRef(file.path.relative_to(root).with_suffix("").as_posix(), sha256, file, _load)
        for file, sha256 in digests.items()
    ]
    return Index(refs, digests)


def _is_npz(path: Path) -> bool:
    return path.suffix.lower() == ".npz"


def _load(file: FeatureFile) -> Imported:
    if not _is_npz(file.path):
        return checked(read_npy(file.path))
    with closing(Npz(file.path)) as arrays:
        return read_entry(arrays)

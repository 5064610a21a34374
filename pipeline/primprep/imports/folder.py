"""A folder with an .npy or .npz file for each image or video, named by its id."""

from contextlib import closing
from pathlib import Path

from primprep.imports.arrays import FeatureFault, Imported, checked
from primprep.imports.containers import refusing
from primprep.imports.files import FeatureFile, digest_files
from primprep.imports.members import AmbiguousLayout, features_name, read_entry
from primprep.imports.numpy_files import Npz, read_npy
from primprep.imports.store import FeatureRef, Index


def index(root: Path, files: list[FeatureFile]) -> Index:
    if first := next((file.path for file in files if _is_npz(file.path)), None):
        with refusing(first):
            _require_one_entry(first)
    digests = digest_files(files)
    refs = [
        FeatureRef(file.path.relative_to(root).with_suffix("").as_posix(), sha256, file, _load)
        for file, sha256 in digests.items()
    ]
    return Index(refs, digests)


def _require_one_entry(path: Path) -> None:
    try:
        with closing(Npz(path)) as arrays:
            features_name(arrays.names)
    except AmbiguousLayout as fault:
        raise AmbiguousLayout(
            f"{fault}, or if it holds many images or videos, give --features the file itself"
        ) from None
    except FeatureFault:
        return  # One damaged file is dropped when it is read, as any other would be.


def _is_npz(path: Path) -> bool:
    return path.suffix.lower() == ".npz"


def _load(file: FeatureFile) -> Imported:
    if not _is_npz(file.path):
        return checked(read_npy(file.path))
    with closing(Npz(file.path)) as arrays:
        return read_entry(arrays)

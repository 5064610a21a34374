"""Build a dataset in a hidden folder, under a lock, and move it into place once it is complete."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from primprep.engine.remote_call import SAME_PATHS
from primschema._shared.files import appears
from primschema._shared.folders import FolderKind, replacing_folder
from primschema.errors import DatasetError, PrimError
from primschema.manifest import MANIFEST_NAME, Manifest


@contextmanager
def replacing_dataset(out: Path, in_place: bool = False) -> Iterator[Path]:
    """Yield an empty folder, which becomes `out` if the block succeeds."""
    kind = FolderKind("build", "a readable dataset", _own_files, in_place)
    with replacing_folder(out, kind) as folder:
        yield folder
        _require_complete(folder)


def _require_complete(folder: Path) -> None:
    """Check that the files which the workers reported are visible from this machine."""
    manifest = Manifest.from_json((folder / MANIFEST_NAME).read_bytes(), MANIFEST_NAME)
    for name, file in manifest.files.items():
        if not appears(folder / name) or (folder / name).stat().st_size != file.size:
            raise PrimError(f"{folder / name} is not here as it was written. {SAME_PATHS}")


def _own_files(folder: Path) -> set[str]:
    try:
        manifest = Manifest.from_json((folder / MANIFEST_NAME).read_bytes(), MANIFEST_NAME)
    except (FileNotFoundError, DatasetError):
        return set()
    return {MANIFEST_NAME, *manifest.files}

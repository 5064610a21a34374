"""A small generated world, so that every command runs with no corpus to download."""

import shutil
from pathlib import Path

from filelock import FileLock

from primprep.sample.coco import write_coco
from primprep.settings import SampleSettings
from primschema.errors import PrimError
from primschema.hashing import digest, file_sha256


def write_sample(folder: Path, count: int, seed: int) -> None:
    if folder.exists() and (not folder.is_dir() or any(folder.iterdir())):
        raise PrimError(f"{folder} is not empty. Name a new folder for the sample.")
    write_coco(folder / "coco", count, seed)


def cached_sample(cache: Path) -> Path:
    """The default world, drawn once for each version of the code that draws it."""
    code = [file_sha256(path) for path in sorted(Path(__file__).parent.glob("*.py"))]
    defaults = SampleSettings(folder=cache / "sample")
    folder = defaults.folder / digest([code, defaults.count, defaults.seed])
    folder.parent.mkdir(parents=True, exist_ok=True)
    with FileLock(folder.with_suffix(".lock")):
        if not folder.exists():
            partial = folder.with_suffix(".partial")
            shutil.rmtree(partial, ignore_errors=True)
            write_sample(partial, defaults.count, defaults.seed)
            partial.rename(folder)
    return folder

"""A small generated world, so that every command runs with no corpus or weights to download."""

import shutil
from collections.abc import Iterable
from pathlib import Path

from filelock import FileLock

from primprep.sample.charades import write_charades
from primprep.sample.clevr import write_clevr
from primprep.sample.coco import write_coco
from primprep.settings import SampleSettings
from primprep.sources.vqa.clevr import boxes as clevr_boxes
from primschema.errors import PrimError
from primschema.hashing import digest, file_sha256

PARTS = ("coco", "clevr", "charades", "clip")

_WRITERS = {"coco": write_coco, "clevr": write_clevr, "charades": write_charades}


def write_sample(folder: Path, count: int, seed: int, *, parts: Iterable[str] = PARTS) -> None:
    """Write each part into a folder of its name. `clip` also writes clevr and charades."""
    if folder.exists() and (not folder.is_dir() or any(folder.iterdir())):
        raise PrimError(f"{folder} is not empty. Name a new folder for the sample.")
    for part in _in_order(parts):
        _write_part(part, folder / part, count, seed)


def cached_sample(cache: Path, parts: Iterable[str] = ("coco",)) -> Path:
    """The folder of the default sample. A part is generated again only if its code has changed."""
    sources = [*sorted(Path(__file__).parent.rglob("*.py")), Path(clevr_boxes.__file__)]
    defaults = SampleSettings(folder=cache / "sample")
    code = [file_sha256(path) for path in sources]
    folder = defaults.folder / digest([code, defaults.count, defaults.seed])
    folder.mkdir(parents=True, exist_ok=True)
    for part in _in_order(parts):
        with FileLock(folder.with_suffix(f".{part}.lock")):
            if not (folder / part).exists():
                partial = folder / f"{part}.partial"
                shutil.rmtree(partial, ignore_errors=True)
                _write_part(part, partial, defaults.count, defaults.seed)
                partial.rename(folder / part)
    return folder


def _in_order(parts: Iterable[str]) -> list[str]:
    wanted = set(parts)
    if unknown := wanted.difference(PARTS):
        raise PrimError(f"The sample has no part {min(unknown)!r}. Choose {', '.join(PARTS)}.")
    if "clip" in wanted:
        wanted |= {"clevr", "charades"}
    return [part for part in PARTS if part in wanted]


def _write_part(part: str, folder: Path, count: int, seed: int) -> None:
    if part == "clip":
        from primprep.sample.clip import write_clip  # Imports torch.

        write_clip(folder, folder.with_name("clevr"), folder.with_name("charades"), count, seed)
    else:
        _WRITERS[part](folder, count, seed)

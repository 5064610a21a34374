"""Change a finished dataset, all at once or not at all. No shard is rewritten."""

import shutil
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from primprep.engine.output import replacing_dataset
from primprep.writing.seal import seal_dataset
from primschema import Dataset, DatasetError, Manifest, PrimError
from primschema.manifest import CARD_NAME
from primschema.storage import as_url


@dataclass
class Revision:
    """A copy of a dataset. Its files are links to the old ones, so never write into them."""

    folder: Path
    manifest: Manifest

    def remove(self, names: Iterable[str], **changes: Any) -> None:
        """Take these files out of the copy, and make these changes to its manifest."""
        files = dict(self.manifest.files)
        folders: set[Path] = set()
        for name in names:
            del files[name]
            (self.folder / name).unlink(missing_ok=True)
            folders.update(self.folder / parent for parent in Path(name).parents[:-1])
        for folder in sorted(folders, reverse=True):
            if not any(folder.iterdir()):
                folder.rmdir()
        self.manifest = self.manifest.model_copy(update={"files": files, **changes})


def folder_of(location: str) -> Path:
    if as_url(location):
        raise PrimError(f"{location} is a URL, which can be read but not changed. Download it.")
    return Path(Dataset(location).root)


@contextmanager
def revising(out: Path, dispensable: str = "") -> Iterator[Revision]:
    """Yield a copy of the dataset, which takes its place if the block succeeds.

    A file may be missing only from the folder `dispensable`, which the block must remove.
    """
    with replacing_dataset(out, in_place=True) as folder:
        # Read only now, as another build may have replaced it before the lock was taken.
        revision = Revision(folder, Dataset(out).manifest)
        for name in revision.manifest.files:
            (folder / name).parent.mkdir(parents=True, exist_ok=True)
            if (out / name).exists():
                _link(out / name, folder / name)
            elif name != CARD_NAME and not (dispensable and Path(name).is_relative_to(dispensable)):
                raise DatasetError(f"{out / name} is missing. Copy or build the dataset again.")
        revision.remove({CARD_NAME} & revision.manifest.files.keys())
        yield revision
        seal_dataset(folder, revision.manifest)


def _link(file: Path, link: Path) -> None:
    try:
        link.hardlink_to(file)
    except OSError:  # Some shared file systems have no links.
        shutil.copyfile(file, link)

"""The published splits of Nikolaus et al.: lists of COCO image ids, a file for each fold."""

from collections.abc import Collection
from dataclasses import dataclass
from pathlib import Path

from primprep.sources.corpus import as_id
from primprep.sources.files import parse_json, read_text
from primprep.stages.holdout import as_pair
from primschema.errors import PrimError
from primschema.hashing import digest

_KEYS = ("heldout_pairs", "train_images_split", "val_images_split", "test_images_split")


@dataclass(frozen=True)
class ImageLists:
    train: frozenset[str]
    removed: frozenset[str]
    """Training images that have a held-out pair. The published files call them val."""
    test: frozenset[str]

    @property
    def digest(self) -> str:
        return digest([sorted(self.train), sorted(self.removed), sorted(self.test)])


def read_image_lists(path: Path, pairs: Collection[str]) -> ImageLists:
    """The lists for exactly these held-out pairs, from one fold's file or a folder of them."""
    covered: set[str] = set()
    train: set[str] = set()
    removed: set[str] = set()
    test: set[str] = set()
    for file in sorted(path.glob("dataset_splits_*.json")) if path.is_dir() else [path]:
        fold = parse_json(read_text(file), str(file))
        if not isinstance(fold, dict) or not all(isinstance(fold.get(key), list) for key in _KEYS):
            raise PrimError(f"{file} is not a published split: it must list {', '.join(_KEYS)}.")
        fold_pairs = {as_pair(entry, file) for entry in fold["heldout_pairs"]}
        if fold_pairs <= set(pairs):
            covered |= fold_pairs
            for ids, key in zip((train, removed, test), _KEYS[1:], strict=True):
                ids.update(filter(None, map(as_id, fold[key])))
    if uncovered := sorted(set(pairs) - covered):
        raise PrimError(
            f"--image-lists {path} has no fold for the held-out pair {uncovered[0]!r}. Give the "
            "folder of dataset_splits_N.json files, or the --holdout that the file is for."
        )
    return ImageLists(frozenset(train - removed), frozenset(removed), frozenset(test))

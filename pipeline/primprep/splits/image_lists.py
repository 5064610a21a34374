"""The published splits of Nikolaus et al.: lists of COCO image ids, a file for each fold."""

from collections.abc import Collection
from dataclasses import dataclass
from pathlib import Path

from primprep.sources.corpus import as_id
from primprep.sources.files import parse_json, read_text, unique_keys
from primprep.splits.pair_files import as_pair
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
        fold = parse_json(read_text(file), str(file), object_pairs_hook=unique_keys)
        if not isinstance(fold, dict) or not all(isinstance(fold.get(key), list) for key in _KEYS):
            raise PrimError(
                f"{file} is neither from `primprep export-split` nor a published split, which "
                f"lists {', '.join(_KEYS)}."
            )
        try:
            fold_pairs = set(map(as_pair, fold["heldout_pairs"]))
            lists = [set(map(_checked_id, fold[key])) for key in _KEYS[1:]]
        except ValueError as fault:
            raise PrimError(f"{file}: {fault}. Mend it, or fetch it again.") from None
        if fold_pairs <= set(pairs):
            covered |= fold_pairs
            for ids, listed in zip((train, removed, test), lists, strict=True):
                ids |= listed
    if uncovered := sorted(set(pairs) - covered):
        raise PrimError(
            f"`image_lists='{path}'` has no fold for the held-out pair {uncovered[0]!r}. Give the "
            "folder of dataset_splits_N.json files, or the `holdout=` that the file is for."
        )
    return ImageLists(frozenset(train - removed), frozenset(removed), frozenset(test))


def _checked_id(value: object) -> str:
    if (image_id := as_id(value)) is None:
        raise ValueError(f"{value!r:.40} is not an image's id")
    return image_id

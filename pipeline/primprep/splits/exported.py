"""A dataset's split as ids alone. `export_split` writes it, and a build can follow it."""

from collections import Counter
from collections.abc import Iterable, Iterator
from functools import cached_property
from pathlib import Path
from typing import Annotated, Literal, Self

import xxhash
from pydantic import BaseModel, BeforeValidator, ValidationError, model_validator

from primprep.language.synonyms import Synonyms
from primprep.sources.corpus import Media, as_id
from primprep.sources.files import parse_json, read_text, unique_keys
from primprep.splits.pair_files import as_pair
from primschema.errors import PrimError
from primschema.hashing import digest
from primschema.tasks import COMPOSITIONS

COMPOSITION_SPLITS = ("train", "val", "test")

_Id = Annotated[str, BeforeValidator(as_id)]


class SplitIds(BaseModel):
    media: list[_Id]
    texts: dict[str, list[str]] | None = None
    """By media id, for questions and queries, whose media can serve several splits."""
    items: int
    items_digest: str


class ExportedSplit(BaseModel):
    split_format: Literal[1]
    task: str
    corpus: str
    seed: int
    parser: str | None = None
    heldout_pairs: list[Annotated[str, BeforeValidator(as_pair)]] = []
    val_pairs: list[Annotated[str, BeforeValidator(as_pair)]] = []
    cautious: bool = False
    synonyms: Synonyms | None = None
    splits: dict[str, SplitIds]


class CompositionSplit(ExportedSplit):
    """The split of a composition dataset, which a build takes as `image_lists=`."""

    synonyms: Synonyms

    @model_validator(mode="after")
    def _can_be_followed(self) -> Self:
        if not self.heldout_pairs or self.splits.keys() != {*COMPOSITION_SPLITS}:
            raise ValueError("it needs heldout_pairs, and splits train, val and test")
        listings = Counter(id_ for split in self.splits.values() for id_ in set(split.media))
        if twice := [media_id for media_id, count in listings.items() if count > 1]:
            raise ValueError(f"{min(twice)} is in two splits")
        return self

    @cached_property
    def split_of(self) -> dict[str, str]:
        return {id_: name for name, split in self.splits.items() for id_ in split.media}

    @property
    def digest(self) -> str:
        return digest(self.split_of)

    def require_media(self, media: list[Media]) -> None:
        if absent := self.split_of.keys() - {record.id for record in media}:
            raise PrimError(
                f"The source lacks {len(absent):,} of the {len(self.split_of):,} images in "
                f"`image_lists=`, such as {min(absent)}. Give the {self.corpus} corpus that the "
                "split is of, or use only those present with `skip_missing=True`."
            )

    def differences(self, split: str, items: Iterable[tuple[str, ...]]) -> Iterator[str]:
        """Items of images that the file does not list are not compared."""
        count, items_digest = count_and_digest(item for item in items if item[0] in self.split_of)
        if items_digest != self.splits[split].items_digest:
            yield (
                f"The {count:,} {split} items are not the {self.splits[split].items:,} that were "
                f"exported: images are missing, or the captions or the parser ({self.parser}) "
                "differ."
            )


def count_and_digest(items: Iterable[tuple[str, ...]]) -> tuple[int, str]:
    """The digest is a sum, so the items can come in any order."""
    digests = [xxhash.xxh3_64_intdigest("\0".join(item).encode()) for item in items]
    return len(digests), f"{sum(digests) % 2**64:016x}"


def read_composition_split(path: Path) -> CompositionSplit | None:
    """None if the path holds something else, such as the published lists."""
    if not path.exists():
        raise PrimError(f"`image_lists=` {path} does not exist.")
    if path.is_dir():
        return None
    document = parse_json(read_text(path), str(path), object_pairs_hook=unique_keys)
    if not isinstance(document, dict) or "split_format" not in document:
        return None
    if document["split_format"] != 1:
        raise PrimError(f"{path} is in a later format than this release reads. Upgrade primprep.")
    try:
        exported = ExportedSplit.model_validate(document)
        if exported.task != COMPOSITIONS.name:
            raise PrimError(
                f"`image_lists=` {path} is the split of a {exported.task} dataset. Building that "
                f"from the same source makes it again, with `seed={exported.seed}`."
            )
        return CompositionSplit.model_validate(document)
    except ValidationError as error:
        first = error.errors()[0]
        place = ".".join(map(str, first["loc"])) or "its top"
        fault = first["msg"].removeprefix("Value error, ")
        raise PrimError(f"{path} is damaged at {place}: {fault}. Export it again.") from None

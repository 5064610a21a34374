"""Match images and videos to the entries of a feature import."""

import re
from collections import defaultdict
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from typing import NamedTuple
from unicodedata import normalize

from primprep.sources.corpus import Media
from primprep.sources.features.arrays import Imported
from primprep.sources.features.files import FeatureFile
from primschema.errors import PrimError

_EXAMPLES = 3
_EXTENSION = re.compile(
    r"\.(jpe?g|png|webp|bmp|gif|tiff?|mp4|mkv|webm|avi|mov|m4v)$", re.IGNORECASE
)
_PADDED_NUMBER = re.compile(r"(?:COCO_[a-z]+\d{4}_)?([0-9]+)(?:\.0+)?")


@dataclass(frozen=True, slots=True)
class FeatureRef:
    """One image's or video's features, to be read on a worker."""

    key: str
    identity: str
    """A digest for cache keys. It changes with the content, and does not depend on the path."""
    file: FeatureFile
    load: Callable[[FeatureFile], Imported] = field(compare=False, repr=False)

    def read(self) -> Imported:
        """Raises FeatureFault if the features are unusable."""
        try:
            return self.load(self.file)
        except OSError as error:
            raise PrimError(
                f"{self.file.path} cannot be read ({error}). Fix that, and run the command again."
            ) from None
        finally:
            self.file.require_unchanged()


class Index(NamedTuple):
    """The entries that a format's reader found in its files."""

    refs: list[FeatureRef]
    digests: dict[FeatureFile, str]
    """Each file's SHA-256."""


class FeatureStore:
    def __init__(self, refs: Iterable[FeatureRef], origin: dict[str, str]) -> None:
        self.origin = origin
        """The import's format, base name and SHA-256, for the manifest."""
        self._exact: defaultdict[str, list[FeatureRef]] = defaultdict(list)
        self._loose: defaultdict[str, list[FeatureRef]] = defaultdict(list)
        self._owners: dict[FeatureRef, str] = {}
        for ref in refs:
            self._exact[ref.key].append(ref)
            for spelling in _spellings(ref.key):
                self._loose[spelling].append(ref)
        self.example_keys = sorted(self._exact)[:_EXAMPLES]

    def find(self, media: Media) -> FeatureRef | None:
        """The one entry that the media's id or its file names, if there is one."""
        found = self._lookup(media.id)
        if media.file:
            found = found + self._lookup(media.file.replace("\\", "/"))
        if not found:
            return None
        if len({ref.identity for ref in found}) > 1:
            places = " and ".join(sorted({f"{ref.key!r} in {ref.file.path}" for ref in found}))
            raise PrimError(
                f"`features=` has several different entries for {media.id}: {places}. "
                "Remove or rename all but one."
            )
        ref = min(found, key=lambda ref: (ref.key, ref.file))
        if (owner := self._owners.setdefault(ref, media.id)) != media.id:
            raise PrimError(
                f"{ref.key!r} in {ref.file.path} could be the features of {owner} or of "
                f"{media.id}. Name each entry by the exact id of its image or video."
            )
        return ref

    def _lookup(self, name: str) -> list[FeatureRef]:
        """Try exact spellings before loose ones, so that 007 and 7 can be different images."""
        bare = _EXTENSION.sub("", name)
        for key in (name, bare, bare.rpartition("/")[2]):
            if key in self._exact:
                return self._exact[key]
        return [ref for spelling in _spellings(name) for ref in self._loose.get(spelling, ())]


def _spellings(name: str) -> set[str]:
    stem = _EXTENSION.sub("", normalize("NFC", name).rpartition("/")[2])
    if number := _PADDED_NUMBER.fullmatch(stem):
        return {number[1].lstrip("0")}
    # A YouTube id can itself begin with v_, so keep both forms.
    return {stem, stem.removeprefix("v_") or stem}

"""manifest.json: what a dataset holds and how it was made. It records no paths and no times."""

import json
from pathlib import PureWindowsPath
from typing import Literal
from urllib.parse import unquote

from pydantic import BaseModel, ConfigDict, JsonValue, ValidationError, field_validator

from primschema.errors import DatasetError
from primschema.hashing import digest

FORMAT_VERSION = 1
MANIFEST_NAME = "manifest.json"
REJECTS_NAME = "rejects.parquet"
PHRASES_NAME = "phrases.parquet"
CARD_NAME = "README.md"
LAYERS_FOLDER = "layers"

RecordKind = Literal["media", "text", "box"]


def media_table_name(split: str) -> str:
    return f"media/{split}.parquet"


class _Record(BaseModel):
    # Unknown keys are ignored, so a later release can add some within a format version.
    model_config = ConfigDict(frozen=True)


class ModelRecord(_Record):
    """A model that a build ran, with everything that affects its output."""

    name: str
    """The model's name."""
    weights_sha256: str
    """The digest of its weights."""
    options: dict[str, JsonValue] = {}
    """The settings that affect its output."""
    libraries: dict[str, str] = {}
    """The versions of the libraries that ran it."""
    precision: str = "fp32"
    """The floating-point precision that it ran in."""
    caveats: list[str] = []
    """What to state beside any result, such as test images that it was trained on."""


class FileRecord(_Record):
    """One file of the dataset."""

    size: int
    """Its size in bytes."""
    sha256: str
    """The SHA-256 of its content, in hex."""


class ShardRecord(_Record):
    """A tar of samples and the Parquet file that indexes it."""

    tar: str
    """The tar's path within the dataset."""
    index: str
    """The Parquet file's path within the dataset."""
    media: int
    """The number of samples: one for each image or video."""
    items: int
    """The number of items."""


class SplitRecord(_Record):
    """One split of the dataset."""

    shards: list[ShardRecord]
    """Its shards, in order."""
    novelty: dict[str, int] = {}
    """For compositions, the numbers of seen, novel and unseen items."""

    @property
    def media(self) -> int:
        return sum(shard.media for shard in self.shards)

    @property
    def items(self) -> int:
        return sum(shard.items for shard in self.shards)


class EpisodesRecord(_Record):
    """The meta-learning episodes of a composition dataset."""

    shots: int
    """The number of items in each of an episode's three lists."""
    count: int
    """The number of episodes."""
    seed: int
    """The seed that drew them."""
    files: list[str]
    """The Parquet files that hold them."""


class LayerShard(_Record):
    """A layer's part of one shard. A layer of columns or negatives has no tar."""

    index: str
    tar: str | None = None


class LayerRecord(_Record):
    """Data that was added to a finished dataset, and what made it."""

    kind: str
    """What it holds: images, frames, features, columns or negatives."""
    shards_digest: str
    """The `Manifest.shards_digest` of the dataset that it was made for."""
    splits: dict[str, list[LayerShard]]
    """For each split, the `index` and `tar` of its part of each shard, in order."""
    missing: int = 0
    """How many images or videos it lacks. Its index gives the reason for each."""
    feature_dim: int = 0
    """The width of a feature row, in a layer of features."""
    same_rows: bool = False
    """Whether its rows or frames are of the dataset's own regions or clips, so that masks fit."""
    settings: dict[str, JsonValue] = {}
    """The settings that decide its content."""
    models: dict[str, ModelRecord] = {}
    """The model or stage that made it, if any."""
    statistics: dict[str, JsonValue] = {}
    """For negatives, each split's counts of texts and of negatives."""
    warnings: list[str] = []
    """What adding it warned of."""

    @property
    def files(self) -> list[str]:
        shards = (shard for shards in self.splits.values() for shard in shards)
        return [name for shard in shards for name in (shard.index, shard.tar) if name]


class Tally(_Record):
    """What became of the records of one kind: read = kept + excluded + dropped."""

    read: int
    """Records found in the source."""
    kept: int
    """Records that are in the dataset."""
    excluded: int
    """Records left out on purpose."""
    dropped: int
    """Records left out as bad data. rejects.parquet lists them."""
    repaired: int
    """Records that were corrected. rejects.parquet lists them too."""
    excluded_by_reason: dict[str, int]
    """The excluded records, counted by reason."""


class Manifest(_Record):
    """What a dataset holds, and how it was made."""

    format_version: int = FORMAT_VERSION
    """The version of the format."""
    task: str
    """The task's name: compositions, vqa, tvg, or one of your own."""
    name: str
    """The dataset's name."""
    corpus: str
    """The corpus that it was built from."""
    credit: str = ""
    """Who made that corpus."""
    feature_dim: int
    """Width of a feature row; 0 in a dataset without features."""
    settings: dict[str, JsonValue] = {}
    """The build's settings that affect its output."""
    models: dict[str, ModelRecord] = {}
    """The models that the build ran, by role."""
    counts: dict[RecordKind, Tally] = {}
    """What became of the source's records: `media`, `text` and `box`."""
    splits: dict[str, SplitRecord]
    """The splits, by name."""
    shared_images: bool = False
    """Whether train may share images with other splits, as in VQA-CP. The key is left out if
    not."""
    episodes: EpisodesRecord | None = None
    """The episodes, if there are any."""
    layers: dict[str, LayerRecord] = {}
    """The layers that have been added, by name. The key is left out if there are none."""
    statistics: dict[str, JsonValue] = {}
    """Figures that the build computed, such as the counts of each held-out pair."""
    warnings: list[str] = []
    """What the build warned of."""
    files: dict[str, FileRecord]
    """The dataset's other files, by their paths within it."""

    @field_validator("files", "splits", "layers")
    @classmethod
    def _stay_inside(cls, named: dict[str, object]) -> dict[str, object]:
        for name in named:
            # Allow for every reader: servers decode %2e, and Windows has \ and drive letters.
            path = PureWindowsPath(unquote(name))
            if path.anchor or ".." in path.parts or "\0" in name:
                raise ValueError(f"{name} lies outside the dataset")
        return named

    @property
    def shards_digest(self) -> str:
        """A digest of every shard's index, which ties a layer to its dataset."""
        shards = (shard for split in self.splits.values() for shard in split.shards)
        return digest({shard.index: self.files[shard.index].sha256 for shard in shards})

    def to_json(self) -> str:
        unused = {name for name in ("layers", "shared_images") if not getattr(self, name)}
        return self.model_dump_json(indent=2, exclude=unused) + "\n"

    @classmethod
    def from_json(cls, text: bytes | str, origin: str) -> "Manifest":
        """Parse a manifest; `origin` names its file in errors."""
        try:
            fields = json.loads(text)
            version = fields["format_version"]
        except (ValueError, KeyError, TypeError) as error:
            raise DatasetError(
                f"{origin} is not a primprep manifest, or is damaged. Copy or build it again."
            ) from error
        if version != FORMAT_VERSION:
            raise DatasetError(
                f"{origin} is in format {version}, but this release reads format "
                f"{FORMAT_VERSION}. Upgrade primprep."
            )
        try:
            manifest = cls.model_validate(fields)
        except ValidationError as error:
            first = error.errors()[0]
            raise DatasetError(
                f"{origin} is damaged at {'.'.join(map(str, first['loc']))}: {first['msg']}. "
                "Copy or build it again."
            ) from error
        shards = [shard for split in manifest.splits.values() for shard in split.shards]
        named = {name for shard in shards for name in (shard.tar, shard.index)}
        named.update(manifest.episodes.files if manifest.episodes else ())
        named.update(name for layer in manifest.layers.values() for name in layer.files)
        if unlisted := named - manifest.files.keys():
            raise DatasetError(
                f"{origin} has no digest for {min(unlisted)}. Copy or build it again."
            )
        return manifest

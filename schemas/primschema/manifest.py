"""manifest.json: what a dataset holds and how it was made, with nothing of where or when."""

import json
from pathlib import PureWindowsPath
from typing import Literal
from urllib.parse import unquote

from pydantic import BaseModel, ConfigDict, JsonValue, ValidationError, field_validator

from primschema.errors import DatasetError

FORMAT_VERSION = 1
MANIFEST_NAME = "manifest.json"
REJECTS_NAME = "rejects.parquet"
CARD_NAME = "README.md"

RecordKind = Literal["media", "text", "box"]


class _Record(BaseModel):
    # Unknown keys are ignored, so a later release can add some within a format version.
    model_config = ConfigDict(frozen=True)


class ModelRecord(_Record):
    """A model that a build ran: everything about it that decides its output."""

    name: str
    weights_sha256: str
    options: dict[str, JsonValue] = {}
    libraries: dict[str, str] = {}
    precision: str = "fp32"
    caveats: list[str] = []


class FileRecord(_Record):
    size: int
    sha256: str


class ShardRecord(_Record):
    """A tar of samples and the Parquet file that indexes it."""

    tar: str
    index: str
    media: int
    items: int


class SplitRecord(_Record):
    shards: list[ShardRecord]
    novelty: dict[str, int] = {}

    @property
    def media(self) -> int:
        return sum(shard.media for shard in self.shards)

    @property
    def items(self) -> int:
        return sum(shard.items for shard in self.shards)


class EpisodesRecord(_Record):
    shots: int
    count: int
    seed: int
    files: list[str]


class Tally(_Record):
    """What became of the records of one kind: read = kept + excluded + dropped."""

    read: int
    kept: int
    excluded: int
    dropped: int
    repaired: int
    excluded_by_reason: dict[str, int]


class Manifest(_Record):
    format_version: int = FORMAT_VERSION
    task: str
    name: str
    corpus: str
    credit: str = ""
    feature_dim: int
    """Width of a feature row; 0 in a dataset without features."""
    settings: dict[str, JsonValue] = {}
    models: dict[str, ModelRecord] = {}
    counts: dict[RecordKind, Tally] = {}
    splits: dict[str, SplitRecord]
    episodes: EpisodesRecord | None = None
    statistics: dict[str, JsonValue] = {}
    warnings: list[str] = []
    files: dict[str, FileRecord]

    @field_validator("files", "splits")
    @classmethod
    def _stay_inside(cls, named: dict[str, object]) -> dict[str, object]:
        for name in named:
            # As any system would read it: servers undo %2e, and Windows knows \ and drives.
            path = PureWindowsPath(unquote(name))
            if path.anchor or ".." in path.parts or "\0" in name:
                raise ValueError(f"{name} lies outside the dataset")
        return named

    def to_json(self) -> str:
        return self.model_dump_json(indent=2) + "\n"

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
        if unlisted := named - manifest.files.keys():
            raise DatasetError(
                f"{origin} has no digest for {min(unlisted)}. Copy or build it again."
            )
        return manifest

"""What a dry run adds up: the splits, the disk space and how much is cached already."""

import io
from collections.abc import Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from statistics import fmean
from typing import Any, NamedTuple

import numpy as np
from PIL import Image

from primprep.engine.backend import Backend
from primprep.engine.cache_upkeep import list_cache
from primprep.engine.runner import Engine
from primprep.engine.stage import Row, Stage
from primprep.language.tokens import Parser
from primprep.sources.features import FeatureFault, FeatureRef
from primprep.sources.features.arrays import Imported
from primprep.stages.feature_import import import_stage
from primprep.stages.parse import parse_stage
from primprep.vision.clip import ClipBackend
from primprep.vision.regions import EmbedderBackend, RegionExtractor, RegionRequest
from primschema.errors import PrimError

# Fitted to built datasets. An item is stored as JSON in a tar, and again in Parquet.
_ITEM_BYTES, _CHARACTER_BYTES = 350, 8.5
_PARSED_CHARACTER_BYTES = 10
# A tar member has a header of 512 bytes and is padded to as many, and an .npy file has 128 more.
_JSON_OVERHEAD, _ARRAY_OVERHEAD = 800, 900
_ENTRIES_SAMPLED = 50


class StageEstimate(NamedTuple):
    stage: str
    cached_rows: int | None
    """None where only reading the images or videos would tell."""
    rows: int | None


class Shape(NamedTuple):
    """The shape of one image's or video's features."""

    rows: float
    width: int


@dataclass
class Estimate:
    engine: Engine
    splits: dict[str, dict[str, int]] = field(default_factory=dict)
    stages: list[StageEstimate] = field(default_factory=list)
    dataset_bytes: float = 0
    cache_bytes: float = 0
    """What the cache holds of this build once it has run, whether or not it is there already."""
    unknown: list[str] = field(default_factory=list)
    imported: Shape | None = None
    """The mean shape of the imported features, if there are any."""

    def add_stage(self, stage: Stage[Row], rows: Iterable[Row]) -> None:
        self.stages.append(StageEstimate(stage.name, *self.engine.count_cached(stage, rows)))

    def add_model(self, role: str, model: Backend[Any]) -> None:
        """Results are keyed by the files' content, so all we can tell is if there are none."""
        held = False
        with suppress(PrimError):
            uses = list_cache(self.engine.cache)
            held = any(use.model == model.record.name and use.entries for use in uses)
        self.stages.append(StageEstimate(role, None if held else 0, None))

    def add_parsing(self, parser: Backend[Parser], texts: list[str]) -> None:
        self.add_stage(parse_stage(parser), texts)
        self.cache_bytes += _PARSED_CHARACTER_BYTES * sum(map(len, set(texts)))

    def add_sample(self, item_texts: Sequence[str], shape: Shape, has_boxes: bool) -> None:
        arrays = bool(shape.width) + has_boxes
        self.dataset_bytes += (
            _JSON_OVERHEAD
            + _ARRAY_OVERHEAD * arrays
            + _ITEM_BYTES * len(item_texts)
            + _CHARACTER_BYTES * sum(map(len, item_texts))
            + shape.rows * (2 * shape.width + 16 * has_boxes)
        )

    def add_import(self, references: list[FeatureRef]) -> Imported:
        """Read a few entries to stand for all, and return the first of them."""
        self.add_stage(import_stage(), references)
        entries, faults = [], []
        for reference in references[:: max(len(references) // _ENTRIES_SAMPLED, 1)]:
            try:
                entries.append(reference.read())
            except FeatureFault as fault:
                faults.append(fault)
        if not entries:
            raise PrimError(
                f"All {len(faults)} entries sampled from `features=` are bad: {faults[0]}"
            )
        rows, width = fmean(len(each.features) for each in entries), entries[0].features.shape[1]
        self.imported = Shape(rows, width)
        self.cache_bytes += len(references) * rows * (2 * width + 20)
        self.unknown.append("Which imported features are unusable, and would be dropped.")
        return entries[0]


def cached_bytes(extractor: Backend[RegionExtractor]) -> int:
    """The bytes in each cached number. Embeddings are float32, and other features float16."""
    return 4 if isinstance(extractor, EmbedderBackend) else 2


def feature_width(extractor: Backend[RegionExtractor]) -> int:
    """The width of a model's features. Showing it a blank picture works for any back end."""
    if isinstance(extractor, ClipBackend):
        return extractor.width
    file = io.BytesIO()
    Image.new("RGB", (256, 64)).save(file, "BMP")
    request = RegionRequest(file.getvalue(), 1, np.array([[0, 0, 64, 64]], np.float32))
    return int(extractor.load("cpu").extract([request])[0].shape[1])

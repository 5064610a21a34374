"""What a dry run finds out, and the estimates that both kinds of build share."""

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
from primprep.engine.ledger import Ledger
from primprep.engine.runner import Engine
from primprep.engine.stage import Row, Stage
from primprep.sources.corpus import Media
from primprep.sources.features import FeatureFault, FeatureStore
from primprep.stages.feature_import import import_stage, match_features
from primprep.vision.clip import ClipBackend
from primprep.vision.regions import EmbedderBackend, RegionExtractor, RegionRequest
from primschema.errors import PrimError

# Fitted to built datasets. An item is stored as JSON in a tar, and again in Parquet.
_ITEM_BYTES, _CHARACTER_BYTES = 350, 8.5
_PARSED_CHARACTER_BYTES = 10
# A tar member has a header of 512 bytes and is padded to as many, and an .npy file has 128 more.
_JSON_OVERHEAD, _ARRAY_OVERHEAD = 800, 900
_ENTRIES_SAMPLED = 50


class StageForecast(NamedTuple):
    stage: str
    cached_rows: int | None
    """None where only reading the images or videos would tell."""
    rows: int | None


class Shape(NamedTuple):
    """Of an image's or video's features."""

    rows: float
    width: int


@dataclass
class Forecast:
    splits: dict[str, dict[str, int]] = field(default_factory=dict)
    stages: list[StageForecast] = field(default_factory=list)
    dataset_bytes: float = 0
    cache_bytes: float = 0
    """What the cache holds of this build once it has run, whether or not it is there already."""
    unknown: list[str] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)

    def add_stage(self, stage: Stage[Row], rows: Iterable[Row], engine: Engine) -> None:
        self.stages.append(StageForecast(stage.name, *engine.cached_share(stage, rows)))

    def add_model(self, role: str, model: Backend[Any], engine: Engine) -> None:
        """Its results are keyed by the files' content, so only their absence can be known."""
        held = False
        with suppress(PrimError):
            uses = list_cache(engine.cache)
            held = any(use.model == model.record.name and use.entries for use in uses)
        self.stages.append(StageForecast(role, None if held else 0, None))

    def add_parses(self, texts: Iterable[str]) -> None:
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

    def add_import(
        self, media: list[Media], store: FeatureStore, engine: Engine, ledger: Ledger, skip: bool
    ) -> tuple[list[Media], Shape]:
        """The media that have features, and the mean shape of a few of those."""
        matched = match_features(media, store, ledger, skip)
        self.add_stage(import_stage(), (reference for _, reference in matched), engine)
        shapes = []
        for _, reference in matched[:: max(len(matched) // _ENTRIES_SAMPLED, 1)]:
            with suppress(FeatureFault):
                shapes.append(reference.read().features.shape)
        if not shapes:
            raise PrimError("None of the entries sampled from --features is usable.")
        shape = Shape(fmean(rows for rows, _ in shapes), shapes[0][1])
        self.cache_bytes += len(matched) * shape.rows * (2 * shape.width + 20)
        self.unknown.append("Which imported features are unusable, and would be dropped.")
        return [record for record, _ in matched], shape


def cached_bytes(extractor: Backend[RegionExtractor]) -> int:
    """For each number of a feature: embeddings are cached in float32, and the rest in float16."""
    return 4 if isinstance(extractor, EmbedderBackend) else 2


def feature_width(extractor: Backend[RegionExtractor]) -> int:
    """Found by showing the model a blank picture, which works for any back end."""
    if isinstance(extractor, ClipBackend):
        return extractor.width
    file = io.BytesIO()
    Image.new("RGB", (256, 64)).save(file, "BMP")
    request = RegionRequest(file.getvalue(), 1, np.array([[0, 0, 64, 64]], np.float32))
    return int(extractor.load("cpu").extract([request])[0].shape[1])

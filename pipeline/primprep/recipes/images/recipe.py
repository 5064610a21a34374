"""The steps that compositions share with users' own tasks: checking images, and their features."""

from collections.abc import Callable
from typing import Any, TypeVar

from primprep.engine.arrays import MatrixReader
from primprep.engine.backend import Backend
from primprep.engine.results import Results
from primprep.language import find_parser
from primprep.recipes.base.engine import choose_precision
from primprep.recipes.base.estimate import Estimate, Shape, cached_bytes, feature_width
from primprep.recipes.base.files import Files, OpenedFiles
from primprep.recipes.base.recipe import Recipe, model_records
from primprep.recipes.images.imported_rows import fit_import
from primprep.settings import ImageSettings
from primprep.sources.boxes import box_rows, check_boxes, without_boxes
from primprep.sources.corpus import Media, ReadOptions, captions
from primprep.sources.features import FeatureStore, open_features
from primprep.sources.files.media import CAPTIONED_IMAGES
from primprep.stages.feature_import import Import
from primprep.stages.parse import parse_stage
from primprep.stages.regions import Regions, extract_regions
from primprep.tasks import Task
from primprep.vision import find_features_model, find_region_extractor
from primprep.vision.clip import ClipBackend
from primprep.vision.regions import RegionExtractor
from primprep.writing.feature_rows import FeatureRows
from primschema.manifest import ModelRecord

Settings = TypeVar("Settings", bound=ImageSettings)

_RECORDED = {"seed", "skip_missing", "shard_size", "drop_budget", "boxes", "stretched_images"}


class ImageRecipe(Recipe[Settings]):
    extractor: Backend[RegionExtractor] | None = None
    store: FeatureStore | None = None
    features_model: ClipBackend | None = None
    image_kind = CAPTIONED_IMAGES

    def __init__(self, task: Task, settings: Settings) -> None:
        super().__init__(task, settings)
        self.parser = find_parser(settings.parser)
        self.features: dict[str, FeatureRows] = {}
        self._imported_layout = ""

    @property
    def uses_gpu(self) -> bool:
        return self.parser.uses_gpu or self.settings.regions != "none"

    @property
    def opens_images(self) -> bool:
        return bool(self.extractor or self.parts.open_files)

    def find_models(self) -> None:
        settings = self.settings
        if settings.features_model:
            # It embeds only a few drawn pictures and short phrases, so it can do without a GPU.
            self.features_model = find_features_model(settings.features_model, "fp32")
        if settings.features:
            self.store = open_features(settings.features)
        elif settings.regions != "none":
            precision = choose_precision(settings, self.engine.cluster)
            self.extractor = find_region_extractor(
                settings.regions, weights=settings.region_weights, precision=precision
            )

    @property
    def read_options(self) -> ReadOptions:
        needs_boxes = self.extractor and self.settings.boxes != "none"
        return ReadOptions(
            images=self.media_folders["images"],
            year=self.settings.year,
            boxes="required" if needs_boxes else "optional",
        )

    def check(self, media: list[Media], files: Files) -> list[Media]:
        if self.settings.boxes == "none":
            media = [without_boxes(record, self.ledger) for record in media]
        if self.opens_images:
            media = files.with_images(media, self.image_kind)
        if self.store:
            media = files.with_features(media, self.store, self.features_model, self._fit)
        else:
            media = [check_boxes(record, self.ledger) for record in media]
        self.ledger.enforce_budget(self.settings.drop_budget)
        return media

    def _fit(self, imports: list[Import]) -> list[Media]:
        if self.settings.images:
            imports = self.files.with_sizes(imports, CAPTIONED_IMAGES)
        media, self.features, self._imported_layout = fit_import(imports, self.ledger)
        return media

    def parse(self, media: list[Media]) -> Results[str]:
        return self.engine.run(parse_stage(self.parser), captions(media))

    def extract_features(self, media: list[Media], files: OpenedFiles) -> None:
        if not self.extractor:
            return
        regions = {m.id: Regions(files.images[m.id], box_rows(m, whole_image=True)) for m in media}
        addresses = extract_regions(regions, self.extractor, self.engine)
        self.features = {media_id: FeatureRows(address) for media_id, address in addresses.items()}

    def estimate_features(self, media: list[Media], estimate: Estimate) -> Callable[[Media], Shape]:
        """Add what the model would cache, and return a function that gives an image's shape."""
        width = 0
        if self.extractor:
            width = feature_width(self.extractor)
            rows = sum(len(record.boxes) + 1 for record in media)
            estimate.add_model("regions", self.extractor)
            estimate.cache_bytes += cached_bytes(self.extractor) * width * rows
        return lambda record: estimate.imported or Shape(len(record.boxes) + 1, width)

    @property
    def feature_dim(self) -> int:
        first = next(iter(self.features.values()), None)
        return int(MatrixReader()(first.address).shape[1]) if first else 0

    @property
    def recorded_models(self) -> dict[str, ModelRecord]:
        backends = {"parser": self.parser, "regions": self.extractor}
        return model_records(backends, self.features_model)

    @property
    def recorded_settings(self) -> dict[str, Any]:
        """The settings that decide the dataset. A file is recorded by its content, not its path."""
        recorded = self.settings.model_dump(include=_RECORDED)
        if self.features_model:
            recorded["features_model"] = self.features_model.record.name
        recorded["parser"] = self.parser.record.name
        recorded["regions"] = self.extractor.record.name if self.extractor else "none"
        if self.store:
            recorded["features"] = self.store.origin | {"rows": self._imported_layout}
        return recorded

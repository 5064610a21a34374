"""From questions or queries to a dataset of word and visual effects, and masks."""

from abc import abstractmethod
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import asdict, dataclass, field, fields
from itertools import chain
from pathlib import Path
from typing import Any, ClassVar

from primprep.engine.arrays import MatrixReader
from primprep.engine.backend import Backend
from primprep.engine.results import Address, Results
from primprep.language import find_tagger
from primprep.recipes.base.engine import choose_precision
from primprep.recipes.base.estimate import Estimate, Shape, cached_bytes, feature_width
from primprep.recipes.base.files import OpenedFiles
from primprep.recipes.base.recipe import Recipe, model_records
from primprep.recipes.effects.models import Models
from primprep.sample import cached_sample
from primprep.scoring import Scorer, find_scorer
from primprep.scoring.effects.similarities import Similarities
from primprep.scoring.effects.words import WordEffects
from primprep.settings import EffectsSettings
from primprep.sources.corpus import Media, ReadOptions, captions
from primprep.sources.features import open_features
from primprep.splits.official import official_splits, split_warnings
from primprep.splits.val_compositions import Tagged, hold_out_compositions
from primprep.stages.parse import parse_stage
from primprep.tasks import Task
from primprep.vision import find_detector, find_features_model, find_region_extractor
from primprep.vision.regions import RegionExtractor
from primprep.writing.effect_samples import EffectsShard, MediaPlan
from primschema._shared.console import say
from primschema.manifest import Manifest
from primschema.mask_rates import MaskRates
from primschema.tasks import VAL_COMPOSITION

_RECORDED = {
    *("seed", "skip_missing", "shard_size", "drop_budget"),
    *("alpha", "beta", "gamma", "mask_epochs", "visual_effects"),
}
# The bytes that an item takes, fitted to built datasets. The last two are for each feature row.
_WORD_EFFECT_BYTES, _MASK_BYTES = 280, 130
_VISUAL_EFFECT_BYTES, _SIMILARITY_BYTES = 22, 24


@dataclass(frozen=True)
class Scored:
    """What a task's models make of its media. The mappings are by media id."""

    media: list[Media]
    features: Mapping[str, Address]
    similarities: Mapping[str, Similarities]
    feature_rows: Mapping[str, list[int]] = field(default_factory=dict)


class EffectsRecipe(Recipe[EffectsSettings]):
    shard: ClassVar[type[EffectsShard]]
    scorers_without_a_model: ClassVar[Sequence[str]]
    row_bytes: ClassVar[int] = 0
    """What an item takes for each feature row, apart from its effects and similarities."""
    overlap_remedy: ClassVar[str] = ""
    """How to keep the training texts of media that another split has."""
    models: Models

    def __init__(self, task: Task, settings: EffectsSettings) -> None:
        super().__init__(task, settings)
        self.given_scorer = settings.scorer or settings.features_model or self._usual_scorer()
        self.imported: dict[str, Address] = {}

    @staticmethod
    @abstractmethod
    def implied_settings(given: Mapping[str, Any]) -> dict[str, Any]:
        """The defaults that follow from the given settings, for this task."""

    @staticmethod
    @abstractmethod
    def check_settings(settings: EffectsSettings) -> None:
        """Raise ValueError for a setting that this task has no use for."""

    @abstractmethod
    def score(self, media: list[Media], files: OpenedFiles, tagged: Results[str]) -> Scored:
        """Run the vision models."""

    @abstractmethod
    def count_rows(self, record: Media) -> int:
        """How many regions or clips it has, unless its features are imported."""

    def default_scorer(self) -> str:
        return "clip"

    def scorer_gives_features(self, scorer: Scorer) -> bool:
        return False

    def _usual_scorer(self) -> str:
        if self.settings.source:
            return self.default_scorer()
        say("Scoring with the sample's own tiny CLIP, which the first run takes a minute to train.")
        return f"clip:local-dir:{cached_sample(self.cache, ['clip']) / 'clip'}"

    def find_models(self) -> None:
        settings, made_by = self.settings, self.settings.features_model
        precision = choose_precision(settings, self.engine.cluster)
        tagger = find_tagger(settings.tagger)
        features_model = find_features_model(made_by, precision) if made_by else None
        scorer = find_scorer(self.given_scorer, precision, self.scorers_without_a_model)
        extractor, detector = self._find_extractor(scorer, precision), None
        if settings.boxes == "detections":
            detector = find_detector(
                settings.regions,
                weights=settings.region_weights,
                precision=precision,
                max_boxes=settings.max_detections,
            )
        store = open_features(settings.features) if settings.features else None
        self.models = Models(tagger, scorer, extractor, detector, store, features_model)

    def _find_extractor(self, scorer: Scorer, precision: str) -> Backend[RegionExtractor] | None:
        settings = self.settings
        if settings.features or settings.regions == "none" or self.scorer_gives_features(scorer):
            return None
        extractor = find_region_extractor(
            settings.regions, weights=settings.region_weights, precision=precision
        )
        # If the scorer is the same model, one name lets them share the cache's entries.
        return scorer.encoder if extractor.is_same_model(scorer.encoder) else extractor

    @property
    def read_options(self) -> ReadOptions:
        return ReadOptions(self.media_folders["images"], closure=self.settings.closure)

    def write(self, media: list[Media], files: OpenedFiles, folder: Path) -> Manifest:
        settings, models = self.settings, self.models
        tagged = self.engine.run(parse_stage(models.tagger), captions(media))
        scored = self.score(media, files, tagged)
        splits, recorded = self._split(scored.media), self.recorded_settings
        if settings.val_compositions:
            splits, held_out = self._hold_out(splits, tagged)
            recorded |= {"val_compositions": True, "val_pairs": held_out}

        def plan(split: str, members: Sequence[Media]) -> EffectsShard:
            plans = [
                MediaPlan(
                    record,
                    [tagged.address(text.text) for text in record.texts],
                    scored.features.get(record.id),
                    scored.feature_rows.get(record.id),
                    scored.similarities.get(record.id),
                )
                for record in members
            ]
            return self.shard(
                plans,
                scored=self._gets_visual_effects(split),
                stores_similarity=not models.scorer.uses_labels,
                word_effects=WordEffects(settings.alpha, settings.beta, settings.gamma),
                rates=self._mask_rates,
                mask_epochs=settings.mask_epochs,
                seed=settings.seed,
            )

        records, written = self.write_shards(folder, splits, plan)
        backends = {"tagger": models.tagger, **models.vision_models}
        first = scored.features.get(scored.media[0].id)
        return self.manifest(
            folder,
            written,
            chain.from_iterable(splits.values()),
            name=f"{self.corpus.name}-{self.task.name}",
            feature_dim=MatrixReader()(first).shape[1] if first else 0,
            settings=recorded | {"mask_rates": asdict(self._mask_rates)},
            models=model_records(backends, models.features_model),
            splits=records,
        )

    def estimate(self, media: list[Media], estimate: Estimate) -> None:
        models, imported = self.models, estimate.imported
        estimate.add_parsing(models.tagger, captions(media))
        rows = {m.id: imported.rows if imported else self.count_rows(m) for m in media}
        width = self._estimate_models(sum(rows.values()), estimate)
        if self.settings.val_compositions:
            estimate.unknown.append("What `val_compositions=` moves; it is counted in train.")

        for name, members in self._split(media).items():
            estimate.splits[name] = {"media": len(members), "items": len(captions(members))}
            item_bytes, row_bytes = _WORD_EFFECT_BYTES, self.row_bytes
            row_bytes += 0 if models.scorer.uses_labels else _SIMILARITY_BYTES
            if self._gets_visual_effects(name):
                item_bytes += _MASK_BYTES * self.settings.mask_epochs
                row_bytes += _VISUAL_EFFECT_BYTES
            for record in members:
                shape = Shape(rows[record.id], width)
                estimate.add_sample(captions([record]), shape, has_boxes=bool(record.size))
                estimate.dataset_bytes += len(record.texts) * (item_bytes + row_bytes * shape.rows)

    def _estimate_models(self, rows: float, estimate: Estimate) -> int:
        """Add what the models would cache, and return the width of the stored features."""
        models, encoder = self.models, self.models.scorer.encoder
        for role, model in models.vision_models.items():
            if model:
                estimate.add_model(role, model)
        if models.detector:
            estimate.unknown.append("How many boxes the detector finds; the most are assumed.")
        embedded = feature_width(encoder) if encoder and not models.scores_the_import else 0
        extracted = feature_width(models.extractor) if models.extractor else 0
        estimate.cache_bytes += rows * 4 * embedded
        if models.extractor and models.extractor is not encoder:
            estimate.cache_bytes += rows * cached_bytes(models.extractor) * extracted
        if estimate.imported:
            return estimate.imported.width
        return embedded if self.scorer_gives_features(models.scorer) else extracted

    def _split(self, media: list[Media]) -> dict[str, list[Media]]:
        shared = self.corpus.shares_images
        splits = official_splits(media, self.corpus.roles, self.settings.seed, self.ledger, shared)
        self.warnings += self.setting_warnings()
        self.warnings += split_warnings(media, splits, shared, self.overlap_remedy)
        return splits

    def _hold_out(
        self, splits: dict[str, list[Media]], tagged: Results[str]
    ) -> tuple[dict[str, list[Media]], list[str]]:
        texts = captions(list(chain.from_iterable(splits.values())))
        rows = zip(texts, tagged.read(texts, *Tagged._fields), strict=True)
        words = {text: Tagged(**row) for text, row in rows}
        splits, pairs = hold_out_compositions(splits, words, self.settings.seed)
        if not pairs:
            self.warnings.append(
                f"{VAL_COMPOSITION} is empty: every composition of the training texts is in "
                "another split, or is too common, or has too rare a word."
            )
        return splits, [" ".join(pair) for pair in pairs]

    def _gets_visual_effects(self, split: str) -> bool:
        return split == "train" or self.settings.visual_effects == "all"

    @property
    def _mask_rates(self) -> MaskRates:
        names = {each.name for each in fields(MaskRates)}
        return MaskRates(**self.settings.model_dump(include=names))

    def setting_warnings(self) -> Iterator[str]:
        if self.models.scorer.name == "labels":
            yield (
                "`scorer='labels'` is an oracle: its effects come from the annotations, not the "
                "pixels."
            )
        if self.models.scorer.name == "random":
            yield "`scorer='random'` is a control: its scores say nothing of the media."

    @property
    def recorded_settings(self) -> dict[str, Any]:
        """The settings that decide the dataset. A file is recorded by its content, not its path."""
        models = self.models
        recorded = self.settings.model_dump(include=_RECORDED)
        recorded |= {"tagger": models.tagger.record.name, "scorer": models.scorer.name}
        if models.features_model:
            recorded["features_model"] = models.features_model.record.name
        if models.store:
            recorded["features"] = models.store.origin
        return recorded

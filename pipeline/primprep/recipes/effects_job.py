"""What the two effects tasks are given, and what each must hand back."""

from collections.abc import Mapping
from dataclasses import dataclass, field

from primprep.engine.backend import Backend
from primprep.engine.ledger import Ledger
from primprep.engine.results import Address, Results
from primprep.engine.runner import Engine
from primprep.language.tokens import Parser
from primprep.scoring import Scorer
from primprep.scoring.effects.similarities import Similarities
from primprep.settings import EffectsSettings
from primprep.sources.corpus import Media, captions
from primprep.sources.features import FeatureStore
from primprep.stages.feature_import import Import, import_features
from primprep.stages.feature_origin import check_origin
from primprep.stages.parse import parse_stage
from primprep.vision.clip import ClipBackend
from primprep.vision.regions import Detector, RegionExtractor
from primschema.errors import PrimError


@dataclass(frozen=True)
class Models:
    """All found before the corpus is read or a worker starts."""

    tagger: Backend[Parser]
    scorer: Scorer
    extractor: Backend[RegionExtractor] | None
    detector: Backend[Detector] | None
    store: FeatureStore | None
    features_model: ClipBackend | None = None
    """What made the imported features, if the user has said."""

    @property
    def scores_the_import(self) -> bool:
        """Whether the imported rows are the scorer's own embeddings of the pictures."""
        return bool(self.features_model and self.features_model.is_same_model(self.scorer.encoder))

    @property
    def scorer_needs_pixels(self) -> bool:
        return bool(self.scorer.backend) and not self.scores_the_import


@dataclass(frozen=True)
class Job:
    settings: EffectsSettings
    models: Models
    engine: Engine
    ledger: Ledger
    warnings: list[str] = field(default_factory=list)

    def check(self, media: list[Media]) -> None:
        """Stop a build that has too much bad data, or nothing left."""
        self.ledger.enforce_budget(self.settings.drop_budget)
        if not any(record.texts for record in media):
            raise PrimError(f"The source gives no items ({self.ledger.summary('media')}).")

    def import_features(self, media: list[Media]) -> list[Import]:
        store, model = self.models.store, self.models.features_model
        assert store
        imports = import_features(
            media, store, self.engine, self.ledger, self.settings.skip_missing
        )
        if model:
            self.warnings.extend(check_origin(imports, model, self.engine))
        return imports

    def tag(self, media: list[Media]) -> Results[str]:
        return self.engine.run(parse_stage(self.models.tagger), captions(media))


@dataclass(frozen=True)
class Prepared:
    """The mappings are by media id."""

    media: list[Media]
    tagged: Results[str]
    features: Mapping[str, Address]
    similarities: Mapping[str, Similarities]
    feature_rows: Mapping[str, list[int]] = field(default_factory=dict)

"""What the two effects tasks are given, and what each must hand back."""

from collections.abc import Mapping
from dataclasses import dataclass, field

from primprep.backend import Backend
from primprep.engine.ledger import Ledger
from primprep.engine.results import Address, Results
from primprep.engine.runner import Engine
from primprep.imports import FeatureStore
from primprep.language.tokens import Parser
from primprep.scoring import Scorer
from primprep.scoring.similarities import Similarities
from primprep.settings import EffectsSettings
from primprep.sources.corpus import Media, Text, captions
from primprep.stages.official_splits import training_texts
from primprep.stages.parse import parse_stage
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


@dataclass(frozen=True)
class Job:
    settings: EffectsSettings
    models: Models
    roles: Mapping[str, str]
    engine: Engine
    ledger: Ledger

    def check(self, media: list[Media]) -> None:
        """Stop a build that has too much bad data, or nothing left."""
        self.ledger.enforce_budget(self.settings.drop_budget)
        if not any(record.texts for record in media):
            raise PrimError(f"The source gives no items ({self.ledger.summary('media')}).")

    def tag(self, media: list[Media]) -> Results[str]:
        return self.engine.run(parse_stage(self.models.tagger), captions(media))

    def scored_texts(self, media: Media) -> list[Text]:
        """Before val is set aside, so that another seed reruns no model."""
        every = self.settings.visual_effects == "all"
        return media.texts if every else training_texts(media, self.roles)


@dataclass(frozen=True)
class Prepared:
    """The mappings are by media id."""

    media: list[Media]
    tagged: Results[str]
    features: Mapping[str, Address]
    similarities: Mapping[str, Similarities]
    feature_rows: Mapping[str, list[int]] = field(default_factory=dict)

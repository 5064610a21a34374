"""The models of an effects build."""

from dataclasses import dataclass

from primprep.engine.backend import Backend
from primprep.language.tokens import Parser
from primprep.scoring import Scorer
from primprep.sources.features import FeatureStore
from primprep.vision.clip import ClipBackend
from primprep.vision.regions import Detector, RegionExtractor


@dataclass(frozen=True)
class Models:
    tagger: Backend[Parser]
    scorer: Scorer
    extractor: Backend[RegionExtractor] | None
    detector: Backend[Detector] | None
    store: FeatureStore | None
    features_model: ClipBackend | None
    """What made the imported features, if the user has said."""

    @property
    def vision_models(self) -> dict[str, Backend[object] | None]:
        """By their roles in the manifest."""
        return {"scorer": self.scorer.backend, "regions": self.extractor, "detector": self.detector}

    @property
    def scores_the_import(self) -> bool:
        """Whether the imported rows are the scorer's own embeddings of the pictures."""
        return bool(self.features_model and self.features_model.is_same_model(self.scorer.encoder))

    @property
    def scorer_needs_pixels(self) -> bool:
        return bool(self.scorer.backend) and not self.scores_the_import

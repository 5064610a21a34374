"""Score a model while it is tuned, and afterwards, as `zero-shot` would score it."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from torch import nn

from primtrain.clip.images import ImageRows
from primtrain.clip.model import Clip
from primtrain.clip.scoring import ClipTests, Scored, predict_choices
from primtrain.evaluation import retrieval
from primtrain.evaluation.results import Results
from primtrain.loop.snapshots import Tensors
from primtrain.loop.trainer import Validation

# Scoring all of val can take as long as an epoch.
_ITEMS_FOR_A_CHECKPOINT = 1000


@dataclass(frozen=True)
class ClipScorer:
    """The models that its methods get are views of `clip`, so it needs only that."""

    clip: Clip
    tests: ClipTests
    images_of: Callable[[str], ImageRows]

    def validation(self) -> Validation | None:
        if self.tests.choices and self.tests.choices.splits.get("val"):
            return Validation(self._accuracy, "accuracy", higher_is_better=True)
        if self.tests.captions.get("val"):
            return Validation(self._recall, retrieval.MEASURE, higher_is_better=True)
        return None

    def results(self, model: nn.Module, pretrained: Tensors | None) -> Results:
        return self.score().results

    def score(self) -> Scored:
        return self.tests.score(self.clip, self.images_of)

    def _accuracy(self, model: nn.Module) -> dict[str, float]:
        assert self.tests.choices
        choices = self.tests.choices
        # Ids are hashes, so this is a fair sample.
        items = choices.splits["val"].sort_by("item_id").slice(0, _ITEMS_FOR_A_CHECKPOINT)
        return choices.summary(items, predict_choices(self.clip, items, self.images_of("val")))

    def _recall(self, model: nn.Module) -> dict[str, float]:
        captions = self.tests.captions["val"].sort_by("item_id").slice(0, _ITEMS_FOR_A_CHECKPOINT)
        texts = self.clip.embed_texts(captions["text"].to_pylist())
        images = self.images_of("val").of(captions)
        scores = retrieval.retrieval_scores(captions, texts.numpy(), images.numpy())
        return {retrieval.MEASURE: float(np.mean(scores[retrieval.MEASURE]))}

"""Find the moment of a video that a query describes."""

from collections.abc import Set

import pyarrow as pa
import torch
from torch import nn

from primschema import Dataset, PrimError
from primschema.tasks import TVG
from primtrain.data.effect_batches import EffectBatch, QueryBatcher
from primtrain.data.glove import Glove
from primtrain.data.similarity import has_similarity
from primtrain.data.vocabulary import SPECIAL_TOKENS, Vocabulary
from primtrain.evaluation.average_precision import MAX_RANK
from primtrain.evaluation.moments import MomentBenchmark
from primtrain.models import ModelConfig
from primtrain.models.moment_maps import map_loss, top_moments
from primtrain.models.preset import Values
from primtrain.models.presets import select_presets
from primtrain.models.word_model import embed_words
from primtrain.objectives import Hyperparameters
from primtrain.objectives.with_effects import effect_methods
from primtrain.tasks.base import BaseTask, Lexicon, check_logits

_NMS_THRESHOLD = 0.5
_OF_TAN = {"anchors", "clips", "initialisation", "kernel", "lstm_layers", "moment_features"}
"""Commands from when 2D-TAN was the default give these, and do not name the model."""
_NUMBERS = pa.list_(pa.float64())
_PREDICTIONS = pa.schema([("moments", pa.list_(_NUMBERS)), ("probabilities", _NUMBERS)])


class GroundingTask(BaseTask[MomentBenchmark, EffectBatch]):
    format = TVG
    metric = MomentBenchmark.measures[0]
    criterion = "mIoU"  # It is less noisy than a recall on a small split.
    max_default_epochs = 12
    models = select_presets("2d-tan", "ms-2d-tan", "span-conv")
    methods = effect_methods("tvg", map_loss)

    def benchmark(self, dataset: Dataset) -> MomentBenchmark:
        return MomentBenchmark(dataset)

    def default_model(self, profile: str, given: Set[str]) -> str:
        return "2d-tan" if profile == "paper" or given & _OF_TAN else "span-conv"

    def dataset_defaults(self, dataset: Dataset) -> Values:
        return {} if has_similarity(dataset) else {"similarity": False}

    def check(self, values: Hyperparameters) -> None:
        if values.glove and values.word_model:
            raise PrimError("`glove=` and `word_model=` both give the word vectors. Choose one.")

    def lexicon(self, benchmark: MomentBenchmark, values: Hyperparameters) -> Lexicon:
        if not (values.glove or values.word_model):
            return super().lexicon(benchmark, values)
        # The vectors are frozen, so including the words of val and test leaks nothing.
        vocabulary = Vocabulary.from_texts(pa.concat_tables(benchmark.splits.values())["words"])
        words = vocabulary.tokens[len(SPECIAL_TOKENS) :]
        if values.glove:
            glove = Glove.read(values.glove, set(words))
            return Lexicon(glove.vocabulary, vectors=glove.vectors)
        assert values.word_model
        vectors = embed_words(values.word_model, words)
        special = vectors.new_zeros(len(SPECIAL_TOKENS), vectors.shape[1])
        return Lexicon(vocabulary, vectors=torch.cat([special, vectors]))

    def batcher(
        self, benchmark: MomentBenchmark, items: pa.Table, config: ModelConfig
    ) -> QueryBatcher:
        window = config.clips if config.name == "ms-2d-tan" else None
        return QueryBatcher(
            benchmark.dataset,
            items,
            Vocabulary(config.vocabulary),
            window,
            skip_unknown=config.unknown_words == "skip",
            similarity=config.similarity,
        )

    def predict_batch(
        self, model: nn.Module, batch: EffectBatch, items: pa.Table, config: ModelConfig
    ) -> pa.Table:
        maps = model(*batch.inputs)
        for cells in maps:
            check_logits(cells.logits.where(cells.valid, 0), tuple(cells.spans.shape[:2]), items)
        ranked = top_moments(maps, MAX_RANK, getattr(model, "nms_threshold", _NMS_THRESHOLD)).cpu()
        clip_seconds = items["duration"].to_numpy() / items["row_count"].to_numpy()
        ranked[..., :2] *= torch.from_numpy(clip_seconds)[:, None, None]
        found = [own[own[:, 0].isfinite()] for own in ranked]
        moments = [own[:, :2].tolist() for own in found]
        return pa.table([moments, [own[:, 2].tolist() for own in found]], schema=_PREDICTIONS)

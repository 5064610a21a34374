"""Find the moment of a video that a query describes."""

import pyarrow as pa
import torch
from torch import nn

from primschema import Dataset
from primschema.tasks import TVG
from primtrain.data.effect_batches import EffectBatch, QueryBatcher
from primtrain.data.glove import Glove
from primtrain.data.vocabulary import Vocabulary, lower_words
from primtrain.evaluation.average_precision import MAX_RANK
from primtrain.evaluation.moments import MomentBenchmark
from primtrain.models import ModelConfig
from primtrain.models.moment_maps import map_loss, top_moments
from primtrain.models.presets import select_presets
from primtrain.objectives import Hyperparameters
from primtrain.objectives.supervised import effect_methods
from primtrain.tasks.base import BaseTask, Lexicon, check_logits

_NMS_THRESHOLD = 0.5
_NUMBERS = pa.list_(pa.float64())
_PREDICTIONS = pa.schema([("moments", pa.list_(_NUMBERS)), ("probabilities", _NUMBERS)])


class GroundingTask(BaseTask[MomentBenchmark, EffectBatch]):
    format = TVG
    metric = MomentBenchmark.measures[0]
    criterion = "mIoU"  # It is less noisy than a recall on a small split.
    max_default_epochs = 12
    models = select_presets("2d-tan", "ms-2d-tan")
    methods = effect_methods("tvg", map_loss)

    def benchmark(self, dataset: Dataset) -> MomentBenchmark:
        return MomentBenchmark(dataset)

    def lexicon(self, benchmark: MomentBenchmark, values: Hyperparameters) -> Lexicon:
        if not values.glove:
            return super().lexicon(benchmark, values)
        # The vectors are frozen, so including the words of val and test leaks nothing.
        texts = (lower_words(table["words"]) for table in benchmark.splits.values())
        glove = Glove.read(values.glove, {w for words in texts for w in words.unique().tolist()})
        return Lexicon(glove.vocabulary, vectors=glove.vectors)

    def batcher(
        self, benchmark: MomentBenchmark, items: pa.Table, config: ModelConfig
    ) -> QueryBatcher:
        window = config.clips if config.name == "ms-2d-tan" else None
        return QueryBatcher(benchmark.dataset, items, Vocabulary(config.vocabulary), window)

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

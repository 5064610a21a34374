"""Find the moment of a video that a query describes."""

from collections.abc import Callable

import pyarrow as pa
import torch
from torch import nn

from primtrain.data.draws import Rows
from primtrain.data.effect_items import EffectBatch, Queries
from primtrain.data.glove import Glove
from primtrain.data.vocabulary import lower_words
from primtrain.evaluation.moments import RANKS, MomentBenchmark
from primtrain.models.moment_maps import top_moments
from primtrain.models.presets import MODELS
from primtrain.settings import RunSettings
from primtrain.tasks.task import Lexicon, Task, checked

_NMS_THRESHOLD = 0.5


class GroundingTask(Task[MomentBenchmark, EffectBatch]):
    # Steadier than a recall on a small split.
    criterion = "mIoU"

    @classmethod
    def lexicon(cls, benchmark: MomentBenchmark, settings: RunSettings) -> Lexicon:
        if not (settings.glove and settings.model in MODELS):
            return super().lexicon(benchmark, settings)
        # Frozen vectors learn nothing, so a test word's says no more than the file does.
        texts = (lower_words(table["words"]) for table in benchmark.splits.values())
        glove = Glove.read(settings.glove, {w for words in texts for w in words.unique().tolist()})
        return Lexicon(glove.vocabulary, vectors=glove.vectors)

    def items(self, table: pa.Table) -> Queries:
        window = self._config.clips if self._config.name == "ms-2d-tan" else None
        return Queries(self.benchmark.dataset, table, self._vocabulary, window)

    def _loader(self, items: pa.Table) -> Callable[[Rows], EffectBatch]:
        return self.items(items).test_batch

    def _predict(self, model: nn.Module, batch: EffectBatch, items: pa.Table) -> pa.Table:
        maps = model(*batch.inputs)
        for cells in maps:
            checked(cells.logits.where(cells.valid, 0), tuple(cells.spans.shape[:2]), items)
        clips = top_moments(maps, max(RANKS), getattr(model, "nms_threshold", _NMS_THRESHOLD))
        clip_seconds = items["duration"].to_numpy() / items["row_count"].to_numpy()
        seconds = clips.cpu() * torch.from_numpy(clip_seconds)[:, None, None]
        moments = [ranked[ranked[:, 0].isfinite()].tolist() for ranked in seconds]
        return pa.table({"moments": pa.array(moments, pa.list_(pa.list_(pa.float64())))})

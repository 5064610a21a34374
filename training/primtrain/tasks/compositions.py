"""Predict a caption's modifier and noun. Both are hidden, and predicted in one pass."""

from collections.abc import Callable

import numpy as np
import pyarrow as pa
import torch
from torch import nn
from torch.nn import functional as F

from primtrain.data.draws import Rows
from primtrain.data.pairs import PairBatch, PairItems, View
from primtrain.data.vocabulary import UNKNOWN
from primtrain.evaluation.compositions import LOSSES, WORDS, CompositionBenchmark, losses_of
from primtrain.loop.trainer import Validation
from primtrain.settings import RunSettings
from primtrain.tasks.task import Lexicon, Task, checked


class CompositionTask(Task[CompositionBenchmark, PairBatch]):
    # Steadier than accuracy on a small split.
    criterion = "cross_entropy"

    @classmethod
    def lexicon(cls, benchmark: CompositionBenchmark, settings: RunSettings) -> Lexicon:
        return Lexicon(benchmark.vocabulary)

    def items(self, table: pa.Table) -> PairItems:
        view = View(self._config.max_tokens, self._config.max_regions, self._config.visual_input)
        return PairItems(self.benchmark.dataset, table, self._vocabulary, view)

    def validation(self) -> Validation | None:
        """None if val has no label that a model could get right."""
        items = self.benchmark.groups["val"]
        if not items.num_rows or self.benchmark.unknown_share(items) == 1:
            return None
        return Validation(self._validate, self.criterion)

    def _loader(self, items: pa.Table) -> Callable[[Rows], PairBatch]:
        return self.items(items).test_batch

    def _predict(self, model: nn.Module, batch: PairBatch, items: pa.Table) -> pa.Table:
        logits = checked(model(batch.inputs), (len(batch.labels), len(self._vocabulary)), items)
        nats = F.cross_entropy(logits, batch.labels, ignore_index=UNKNOWN, reduction="none")
        losses = nats.where(batch.labels != UNKNOWN, torch.nan).double().cpu().numpy()
        words = [self._vocabulary.tokens[number] for number in logits.argmax(1).tolist()]
        return pa.table([words[::2], words[1::2], losses[::2], losses[1::2]], [*WORDS, *LOSSES])

    def _summary(self, items: pa.Table, predictions: pa.Table) -> dict[str, float]:
        cross_entropy = float(np.nanmean(losses_of(predictions)))
        return {self.criterion: cross_entropy} | super()._summary(items, predictions)

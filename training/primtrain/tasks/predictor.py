"""Run a model over a benchmark's items in batches, which the ranks share."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cache

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import torch
from torch import nn

from primschema._shared.console import progress
from primtrain.data.batcher import Request
from primtrain.data.loading import load_batches
from primtrain.data.shuffling import cut_batches
from primtrain.evaluation.benchmark import Benchmark, Tables
from primtrain.evaluation.results import Results
from primtrain.loop.hardware import Hardware
from primtrain.loop.snapshots import Tensors
from primtrain.loop.trainer import Validation
from primtrain.models import ModelConfig
from primtrain.models.preset import Values
from primtrain.tasks.base import AnyTask

# Fixed, since the shape of a batch can change the last bits of a score.
_BATCH_SIZE = 128


@dataclass(frozen=True)
class Predictor:
    task: AnyTask
    benchmark: Benchmark
    config: ModelConfig
    hardware: Hardware
    recorded: Values = field(default_factory=dict)
    """The settings in the run's record."""

    def validation(self) -> Validation | None:
        """How the training loop scores an epoch. None if val cannot choose a checkpoint."""
        if not self.benchmark.can_validate():
            return None
        return Validation(self._validate, self.task.criterion, self.task.higher_is_better)

    def results(self, model: nn.Module, pretrained: Tensors | None) -> Results:
        """Score the model, and the `pretrained` weights too. These are left in the model."""
        final = self.predict_groups(model)
        if not pretrained:
            return Results.of(self.benchmark, final)
        model.load_state_dict(pretrained)
        return Results.of(self.benchmark, final, self.predict_groups(model))

    def predict_groups(self, model: nn.Module, groups: Sequence[str] = ()) -> Tables:
        """The run's predictions for the named groups, or else for all."""

        @cache
        def predict(group: str) -> pa.Table:
            return self.predict(model, self.benchmark.groups[group], f"scoring {group}")

        finish = self.task.postprocessing(self.benchmark, self.config, self.recorded, predict)
        return {group: finish(group) for group in groups or self.benchmark.groups}

    @torch.no_grad()
    def predict(self, model: nn.Module, items: pa.Table, label: str) -> pa.Table:
        """Give every rank a row for each item. The batches do not depend on the number of ranks."""
        model.eval()
        ranks, items = self.hardware.ranks, items.combine_chunks()
        if not items.num_rows:
            return pa.table({})
        # Sorting by length keeps the padding small.
        order = np.argsort(pc.list_value_length(items["words"]).to_numpy(), kind="stable")
        requests = [Request(rows) for rows in ranks.share(cut_batches(order, _BATCH_SIZE))]
        batcher, tables = self.task.batcher(self.benchmark, items, self.config), []
        batches = load_batches(batcher.batch, requests, self.hardware)
        with progress(label, len(requests)) as advance:
            for (rows, _), batch in zip(requests, batches, strict=True):
                tables.append(self.task.predict_batch(model, batch, items.take(rows), self.config))
                advance(1)
        # A user's predictions may be all null, or all empty lists, in one batch.
        joined = pa.concat_tables(ranks.gather(tables), promote_options="permissive")
        return joined.take(np.argsort(order))

    def _validate(self, model: nn.Module) -> dict[str, float]:
        items = self.benchmark.groups["val"]
        return self.benchmark.summary(items, self.predict(model, items, "scoring val"))

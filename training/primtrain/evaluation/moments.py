"""Scores for temporal grounding, in percent: recall at an IoU, the mean IoU, and mAP."""

from collections.abc import Iterator, Mapping
from functools import cached_property
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import torch
from torch import Tensor

from primschema.tasks import VALIDATION_SPLITS
from primtrain.data.masks import EFFECT_COLUMNS
from primtrain.data.similarity import SIMILARITY
from primtrain.data.true_moments import MOMENT_COLUMNS, padded_moments
from primtrain.evaluation import predicted_moments
from primtrain.evaluation.average_precision import MAX_RANK, average_precisions
from primtrain.evaluation.benchmark import Benchmark, Scores, Tables
from primtrain.models.moment_maps import IOU_ROUNDING, iou

RANKS = (1, 5)
POOLED = "test_pooled"

_THRESHOLDS = (0.3, 0.5, 0.7)
_FIXED_MOMENT_STEPS = 100


class MomentBenchmark(Benchmark):
    """Predictions have the column `moments`: lists of [start, end] in seconds, the best first.

    Those from a file may have `scores`. Our own have `probabilities`, and are already sorted by
    them. A prediction's IoU is that with the true moment that it overlaps best.
    """

    item_columns = ("item_id", "media_id", "words", "duration", "start", "end")
    media_columns = ("features_xxh3",)
    other_columns = ("text", "xpos", "true_moments", "moment_clips", SIMILARITY, *EFFECT_COLUMNS)
    media_noun = "videos"
    measures = ("R1@0.5", "R1@0.7", "mIoU")
    prediction_columns = predicted_moments.COLUMNS
    has_sensitivity_test = True

    def score(self, items: pa.Table, predictions: pa.Table) -> Scores:
        """R5 is left out where no item has a second moment, as it would only repeat R1.

        mAP is for datasets with several true moments, and for files with scores.
        """
        lists = [moments[:MAX_RANK] for moments in predictions["moments"].to_pylist()]
        ranked = np.full((len(lists), max(map(len, lists)), 2), np.nan)
        for line, moments in zip(ranked, lists, strict=True):
            line[: len(moments)] = moments
        truth = _truth(items)
        overlaps = iou(torch.from_numpy(ranked)[:, :, None], truth[:, None]).nan_to_num(0)
        best = overlaps.amax(2)
        recalls = {
            f"R{rank}@{threshold}": _hits(best[:, :rank], threshold).any(1)
            for rank in (RANKS if ranked.shape[1] > 1 else RANKS[:1])
            for threshold in _THRESHOLDS
        }
        measures = recalls | {"mIoU": best[:, 0]}
        scores = predictions["scores"].to_pylist() if "scores" in predictions.column_names else []
        if any(scores):
            overlaps = _by_score(overlaps, scores)
        if any(scores) or self.has_several_moments:
            measures |= average_precisions(overlaps, truth[..., 0].isfinite().sum(1))
        return {name: 100 * values.double().numpy() for name, values in measures.items()}

    def baseline(self, items: pa.Table) -> pa.Table:
        moments = _durations(items) * self.fixed_moment
        return pa.table({"moments": moments[:, None].tolist()})

    def example_predictions(self, items: pa.Table) -> pa.Table:
        return pa.table({"moments": [[[0.0, 1.0]] * max(RANKS)] * items.num_rows})

    def read_prediction(self, row: Mapping[str, Any]) -> dict[str, Any]:
        return predicted_moments.read_moments(row)

    def doubts(self, items: pa.Table, predictions: pa.Table) -> Iterator[str]:
        return predicted_moments.doubts(items, predictions)

    def as_written(self, predictions: pa.Table) -> pa.Table:
        """Only mAP needs the moments after the fifth."""
        count = MAX_RANK if self.has_several_moments else max(RANKS)
        return pa.table({"moments": pc.list_slice(predictions["moments"], 0, count)})

    def item_scores(self, predictions: Tables) -> Tables:
        tables = super().item_scores(predictions)
        tests = [
            group
            for group, items in self.groups.items()
            if group not in VALIDATION_SPLITS and len(items)
        ]
        if len(tests) > 1 and tables.keys() >= set(tests):
            pooled = [tables[group] for group in tests]
            shared = [n for n in pooled[0].column_names if all(n in t.column_names for t in pooled)]
            tables[POOLED] = pa.concat_tables(table.select(shared) for table in pooled)
        return tables

    @cached_property
    def has_several_moments(self) -> bool:
        """Whether any query of the dataset has more than one true moment."""
        return any(map(_has_several_moments, self.splits.values()))

    @cached_property
    def fixed_moment(self) -> Tensor:
        """The start and end, as fractions of the duration, that give the best R1@0.5 on train."""
        padded = _truth(self.train) / _durations(self.train)[:, None]
        real = padded[..., 0].isfinite()
        truth, queries = padded[real], real.nonzero()[:, 0]
        edges = torch.linspace(0, 1, _FIXED_MOMENT_STEPS + 1, dtype=truth.dtype)
        candidates = torch.combinations(edges)

        def queries_hit(some: Tensor) -> Tensor:
            hits = _hits(iou(truth[:, None], some), 0.5)
            return hits.new_zeros(len(padded), len(some)).index_add(0, queries, hits).sum(0)

        return candidates[torch.cat(list(map(queries_hit, candidates.split(64)))).argmax()]

    def _fingerprinted(self, items: pa.Table) -> tuple[str, ...]:
        several = _has_several_moments(items)
        return (*self.item_columns, "true_moments") if several else self.item_columns


def _by_score(overlaps: Tensor, lists: list[list[float] | None]) -> Tensor:
    """Sort each item's predictions by their scores. Ties, and those with none, keep their order."""
    keys = torch.full(overlaps.shape[:2], -torch.inf, dtype=torch.float64)
    for line, scores in zip(keys.numpy(), lists, strict=True):
        line[: len(scores or ())] = (scores or [])[:MAX_RANK]
    return overlaps.take_along_dim(keys.argsort(dim=1, descending=True, stable=True)[..., None], 1)


def _truth(items: pa.Table) -> Tensor:
    return torch.from_numpy(padded_moments(items.select(MOMENT_COLUMNS).to_pydict(), "nan"))


def _has_several_moments(items: pa.Table) -> bool:
    return (pc.max(pc.list_value_length(items["true_moments"])).as_py() or 1) > 1


def _durations(items: pa.Table) -> Tensor:
    return torch.tensor(items["duration"].to_numpy())[:, None]


def _hits(overlaps: Tensor, threshold: float) -> Tensor:
    return overlaps >= threshold - IOU_ROUNDING

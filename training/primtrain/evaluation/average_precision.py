"""Average precision of ranked moments, as Moment-DETR's evaluation computes it."""

import torch
from torch import Tensor

from primtrain.models.moment_maps import IOU_ROUNDING

MAX_RANK = 10

_THRESHOLDS = [percent / 100 for percent in range(50, 100, 5)]


def average_precisions(overlaps: Tensor, true_counts: Tensor) -> dict[str, Tensor]:
    """Each query's AP at an IoU of 0.5, at 0.75, and averaged over 0.5, 0.55, ..., 0.95.

    `overlaps` is [queries, predictions, true moments], with the best prediction first. It is 0
    where a query has fewer of either.
    """
    hits = _matches(overlaps).double()
    precisions = hits.cumsum(2) / torch.arange(1, hits.shape[2] + 1)
    interpolated = precisions.flip(2).cummax(2).values.flip(2)
    by_threshold = (hits * interpolated).sum(2) / true_counts[:, None]
    named = {f"mAP@{each}": by_threshold[:, _THRESHOLDS.index(each)] for each in (0.5, 0.75)}
    return named | {"mAP@0.5:0.95": by_threshold.mean(1)}


def _matches(overlaps: Tensor) -> Tensor:
    """[queries, thresholds, predictions]: whether it finds a true moment that no better one did."""
    thresholds = torch.tensor(_THRESHOLDS, dtype=overlaps.dtype) - IOU_ROUNDING
    found = torch.zeros(len(overlaps), len(thresholds), overlaps.shape[2], dtype=torch.bool)
    hits = []
    # Flipped, because Moment-DETR gives a tie to the later true moment.
    for prediction in overlaps.flip(2).unbind(1):
        best, which = prediction[:, None].where(~found, 0).max(2)
        hits.append(best >= thresholds)
        found |= torch.zeros_like(found).scatter(2, which[..., None], hits[-1][..., None])
    return torch.stack(hits, 2)

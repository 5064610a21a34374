"""Maps of candidate moments, which a grounding model returns, with their loss and ranking."""

from collections.abc import Sequence
from typing import NamedTuple

import torch
from torch import Tensor
from torch.nn import functional as F

# Moments on a grid often have an IoU exactly at a threshold. This tolerance absorbs rounding.
IOU_ROUNDING = 1e-6
TYPICAL_LOGIT = -3.0
"""The logit of the mean soft target, which is about 0.05."""


class MomentMap(NamedTuple):
    """The cells of one 2D map, flattened. A grounding model returns a list: one for each scale."""

    logits: Tensor
    """[items, cells]"""
    spans: Tensor
    """[items, cells, 2]: each cell's start and end, in the clips that the model was given."""
    valid: Tensor
    """[items, cells]: false where a cell does not lie within the item's video."""


def iou(first: Tensor, second: Tensor) -> Tensor:
    """The IoU of spans [..., 2] that broadcast together. One of each pair must not be empty."""
    overlap = first[..., 1].minimum(second[..., 1]) - first[..., 0].maximum(second[..., 0])
    hull = first[..., 1].maximum(second[..., 1]) - first[..., 0].minimum(second[..., 0])
    return overlap.clamp(min=0) / hull


def best_iou(cells: MomentMap, moments: Tensor) -> Tensor:
    """[items, cells]: each valid cell's IoU with the true moment that it fits best."""
    overlaps = iou(cells.spans[:, :, None], moments.reshape(len(moments), 1, -1, 2)).amax(2)
    return overlaps.where(cells.valid, 0)


def soft_targets(cells: MomentMap, moments: Tensor) -> Tensor:
    """[items, cells]: 0 up to an IoU of 0.5 with the best true moment, then rising evenly to 1."""
    return (2 * best_iou(cells, moments) - 1).clamp(min=0)


def mean_over_cells(values: Tensor, valid: Tensor) -> Tensor:
    """The mean over a batch's valid cells, or 0 if short videos leave a coarse map with none."""
    return values.where(valid, 0).sum() / valid.sum().clamp(min=1)


def map_loss(maps: Sequence[MomentMap], moments: Tensor) -> Tensor:
    """2D-TAN's binary cross-entropy, summed over the maps.

    `moments` is [items, 2], in clips, or [items, moments, 2] if a query can have several. Fill the
    rows of a query that has fewer by repeating one of its moments.
    """
    return torch.stack([_cross_entropy(cells, moments) for cells in maps]).sum()


def _cross_entropy(cells: MomentMap, moments: Tensor) -> Tensor:
    targets = soft_targets(cells, moments)
    logits = cells.logits.to(targets.dtype).where(cells.valid, 0)
    losses = F.binary_cross_entropy_with_logits(logits, targets, reduction="none")
    return mean_over_cells(losses, cells.valid)


def top_moments(maps: Sequence[MomentMap], count: int, nms_threshold: float) -> Tensor:
    """The best moments after non-maximum suppression, as [items, count, 3], the best first.

    Each is a start, an end and a probability. The entries are NaN once the candidates run out.
    """
    logits, spans, left = (torch.cat(field, 1) for field in zip(*maps, strict=True))
    spans = spans.double()
    items = torch.arange(len(logits), device=logits.device)
    ranked = []
    for _ in range(count):
        best = logits.where(left, -torch.inf).argmax(1)
        moment = torch.column_stack([spans[items, best], logits[items, best].double().sigmoid()])
        ranked.append(moment.where(left.any(1, keepdim=True), torch.nan))
        left = left & (iou(spans, moment[:, None, :2]) <= nms_threshold + IOU_ROUNDING)
    return torch.stack(ranked, 1)

"""A batch's masks as tensors, which a DataLoader can pin and Lightning can move."""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import torch
from torch import Tensor

from primschema import Dataset, MaskRates, draw_masks


class Hidden(NamedTuple):
    """Each is [items, longest item], and true where that sample masks a primitive."""

    equivariant: Tensor
    invariant: Tensor


class BatchMasks(NamedTuple):
    words: Hidden
    visual: Hidden
    u: Tensor


def mask_rates(dataset: Dataset) -> MaskRates:
    """Those that the dataset was built with."""
    stored: Any = dataset.manifest.settings.get("mask_rates", {})
    return MaskRates(**stored)


def draw_batch_masks(
    items: Sequence[Mapping[str, Any]], seed: int, epoch: int, rates: MaskRates
) -> BatchMasks:
    masks = draw_masks(
        [item["item_id"] for item in items],
        [item["word_effects"] for item in items],
        [item["visual_effects"] for item in items],
        moment_clips=[item.get("moment_clips", []) for item in items],
        seed=seed,
        epoch=epoch,
        rates=rates,
    )
    words, visual = (
        Hidden(torch.from_numpy(modality.equivariant), torch.from_numpy(modality.invariant))
        for modality in (masks.words, masks.visual)
    )
    return BatchMasks(words, visual, torch.from_numpy(masks.u))

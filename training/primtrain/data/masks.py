"""Draw the masks of a training batch."""

from collections.abc import Callable, Mapping, Sequence
from functools import partial
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from primschema import Dataset, MaskRates, draw_masks
from primschema.counters import item_keys
from primtrain.data.shuffling import Keys, epoch_bits
from primtrain.masking.batch_masks import BatchMasks

EFFECT_COLUMNS = ("word_effects", "visual_effects")
MASKING_COLUMNS = ("item_id", *EFFECT_COLUMNS, "moment_clips")
"""The columns that masks are drawn from, where a dataset has them."""

PAIR_MASKS = np.array([[True, False], [False, True], [True, True]])
"""The three ways to mask a pair: hide the modifier, the noun, or both."""

Items = Sequence[Mapping[str, Any]]
Masker = Callable[[Items, int, int], object]
"""Draws the masks of some items, given the seed and the epoch."""


def masker_of(dataset: Dataset) -> Masker | None:
    """How to mask a dataset's items: by their effects, by their pair of words, or not at all."""
    columns = set(dataset.task.schema.names)
    if columns.issuperset(EFFECT_COLUMNS):
        return partial(draw_effect_masks, rates=mask_rates(dataset))
    if columns.issuperset(("modifier_index", "noun_index")):
        return _draw_pair_masks
    return None


def mask_rates(dataset: Dataset) -> MaskRates:
    """The mask rates that the dataset was built with."""
    stored: Any = dataset.manifest.settings.get("mask_rates", {})
    return MaskRates(**stored)


def draw_effect_masks(items: Items, seed: int, epoch: int, rates: MaskRates) -> BatchMasks:
    masks = draw_masks(
        [item["item_id"] for item in items],
        [item["word_effects"] for item in items],
        [item["visual_effects"] for item in items],
        moment_clips=[item.get("moment_clips", []) for item in items],
        seed=seed,
        epoch=epoch,
        rates=rates,
    )
    return BatchMasks.from_arrays(masks)


def pair_masks(keys: Keys, seed: int, epoch: int) -> NDArray[np.bool_]:
    """[items, 2]: hide the modifier, the noun or both, each a third of the time."""
    masks: NDArray[np.bool_] = PAIR_MASKS[epoch_bits(keys, seed, "mask", epoch) % len(PAIR_MASKS)]
    return masks


def _draw_pair_masks(items: Items, seed: int, epoch: int) -> Tensor:
    return torch.from_numpy(pair_masks(item_keys(item["item_id"] for item in items), seed, epoch))

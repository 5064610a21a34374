"""Equivariant and invariant masks from effects (Li et al. 2023), for a whole batch at once.

An item's masks depend on its effects, its id, the seed and the epoch, and on nothing else. So the
masks that a dataset stores for an epoch are those that a trainer draws. docs/effects.md gives the
steps, for readers in other languages.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from fractions import Fraction
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

from primschema.counters import item_keys, random_bits
from primschema.hashing import draw
from primschema.mask_rates import MaskRates

Flags = NDArray[np.bool_]


@dataclass(frozen=True, kw_only=True)
class ModalityMasks:
    """The sets and masks of the words, or of the regions or clips.

    Each is a boolean array of shape [items, longest item], and is false past an item's end.
    """

    high: Flags
    low: Flags
    equivariant: Flags
    invariant: Flags


@dataclass(frozen=True, kw_only=True)
class Masks:
    """The masks of a batch. A sample masks either words or regions (clips), and never both."""

    words: ModalityMasks
    visual: ModalityMasks
    u: NDArray[np.float32]
    """[items]: the share of its high set's effect that the equivariant sample masks."""


def draw_masks(
    item_ids: Sequence[str],
    word_effects: Sequence[ArrayLike],
    visual_effects: Sequence[ArrayLike],
    *,
    seed: int,
    epoch: int,
    rates: MaskRates | None = None,
    moment_clips: Sequence[Sequence[int]] | None = None,
) -> Masks:
    """Draw one epoch's equivariant and invariant masks for a batch of items.

    Args:
        item_ids: Each item's `item_id`.
        word_effects: Each item's column of that name, unpadded.
        visual_effects: Likewise.
        seed: With the build's seed, the masks are the ones that the dataset stores.
        epoch: Each epoch has other masks.
        rates: How much is masked. By default, as in the paper.
        moment_clips: For videos, each item's column of that name.
    """
    rates = rates or MaskRates()
    columns = [word_effects, visual_effects, *([] if moment_clips is None else [moment_clips])]
    if any(len(column) != len(item_ids) for column in columns):
        raise ValueError("Every column must have a row for each item id")

    draws = _Draws(item_keys(item_ids), int(seed), int(epoch))
    masks_words = {
        sample: draws.bits(1, sample, draws.epoch) < np.uint64(2**63)
        for sample in ("equivariant", "invariant")
    }
    words, word_share = _mask(
        _pad(word_effects, None),
        draws,
        "words",
        (rates.word_high, rates.word_equivariant, rates.word_invariant),
        masks_words,
        rates.strict,
    )
    visual, visual_share = _mask(
        _pad(visual_effects, moment_clips),
        draws,
        "visual",
        (rates.visual_high, rates.visual_equivariant, rates.visual_invariant),
        {sample: ~chosen for sample, chosen in masks_words.items()},
        rates.strict,
    )
    return Masks(words=words, visual=visual, u=(word_share + visual_share).astype(np.float32))


class _Draws(NamedTuple):
    keys: NDArray[np.uint64]
    seed: int
    epoch: int

    def bits(self, count: int, *purpose: str | int) -> NDArray[np.uint64]:
        return random_bits(self.keys, draw(self.seed, *purpose), count)


class _Primitives(NamedTuple):
    effects: NDArray[np.float32]
    real: Flags
    in_moment: Flags


def _pad(rows: Sequence[ArrayLike], moments: Sequence[Sequence[int]] | None) -> _Primitives:
    # float32 is what datasets store, so every caller gets the same ties.
    arrays = [np.asarray(row, np.float32) for row in rows]
    if any(array.ndim != 1 for array in arrays):
        raise ValueError(
            "Each item needs a list of effects. By default only train has visual effects"
        )
    lengths = np.array([len(array) for array in arrays], np.intp)
    real = np.arange(lengths.max(initial=0)) < lengths[:, None]
    effects = np.zeros(real.shape, np.float32)
    effects[real] = np.concatenate(arrays) if arrays else []
    if not (np.isfinite(effects) & (effects >= 0)).all():
        raise ValueError("Effects must be finite and not negative")
    in_moment = np.zeros_like(real)
    for row, clips in enumerate(() if moments is None else moments):
        in_moment[row, : lengths[row]][list(clips)] = True
    return _Primitives(effects, real, in_moment)


def _mask(
    primitives: _Primitives,
    draws: _Draws,
    modality: str,
    shares: tuple[float, float, float],
    chosen: dict[str, Flags],
    strict: bool,
) -> tuple[ModalityMasks, NDArray[np.float64]]:
    effects, real, in_moment = primitives
    high_share, equivariant_share, invariant_share = shares
    width = real.shape[1]

    # Ties are broken without the epoch, so that an item's high and low sets never change.
    high = _first(real, high_share, -effects, ~in_moment, draws.bits(width, modality, "ties"))
    if strict:
        high |= real & (effects == effects.max(axis=1, keepdims=True, initial=0))
    low = real & ~high

    order = {sample: draws.bits(width, modality, sample, draws.epoch) for sample in chosen}
    equivariant = _first(high, equivariant_share, ~in_moment, order["equivariant"])
    invariant = _first(low, invariant_share, order["invariant"])
    masks = ModalityMasks(
        high=high,
        low=low,
        equivariant=equivariant & chosen["equivariant"],
        invariant=invariant & chosen["invariant"],
    )
    masked, total = (_sum(effects, flags) for flags in (masks.equivariant, high))
    return masks, np.divide(masked, total, out=np.zeros_like(total), where=total > 0)


def _first(members: Flags, share: float, *sort_keys: NDArray[Any]) -> Flags:
    """The first ceil(share x size) members of each row, when sorted by the keys."""
    # In integers, since ceil(0.7 * 10) is 7 but ceil(0.07 * 100) is 8 in floating point.
    numerator, denominator = Fraction(share).limit_denominator(10**6).as_integer_ratio()
    wanted = -(-numerator * members.sum(axis=1, keepdims=True) // denominator)
    order = np.lexsort((*reversed(sort_keys), ~members), axis=1)
    first = np.zeros_like(members)
    np.put_along_axis(first, order, np.arange(members.shape[1]) < wanted, axis=1)
    return first


def _sum(effects: NDArray[np.float32], flags: Flags) -> NDArray[np.float64]:
    """Add from left to right. `sum` adds pairwise, so padding could change the last bit."""
    running: NDArray[np.float64] = np.cumsum(effects * flags, axis=1, dtype=np.float64)
    return running[:, -1] if running.shape[1] else np.zeros(len(running))

"""An epoch's order, batches and hidden words: functions of the seed, the epoch and the items' ids.

Epochs count from 0, as a dataset's stored masks do.
"""

import numpy as np
from numpy.typing import NDArray

from primschema.counters import random_bits
from primschema.hashing import draw

Keys = NDArray[np.uint64]
"""`primschema.counters.item_keys` of the ids."""
Rows = NDArray[np.intp]

MASKINGS = np.array([[True, False], [False, True], [True, True]])
"""Hide the modifier, the noun, or both."""


def epoch_bits(keys: Keys, seed: int, use: str, epoch: int) -> NDArray[np.uint64]:
    return random_bits(keys, draw(seed, use, epoch), 1)[:, 0]


def epoch_order(keys: Keys, seed: int, epoch: int) -> Rows:
    """The rows, in the order in which an epoch visits them."""
    return np.argsort(epoch_bits(keys, seed, "order", epoch), kind="stable")


def epoch_masks(keys: Keys, seed: int, epoch: int) -> NDArray[np.bool_]:
    """[items, 2]: hide the modifier, the noun or both, a third of the time each."""
    masks: NDArray[np.bool_] = MASKINGS[epoch_bits(keys, seed, "mask", epoch) % len(MASKINGS)]
    return masks


def shuffled(count: int, seed: int, epoch: int) -> Rows:
    """An epoch's order of things that have a number and no id: episodes, and their places."""
    return epoch_order(np.arange(count, dtype=np.uint64), seed, epoch)


def cut_batches(order: Rows, size: int) -> list[Rows]:
    """A last batch under half the size is evened out with the one before, so ranks can share it."""
    batches = [order[start : start + size] for start in range(0, len(order), size)]
    if len(batches) > 1 and 2 * len(batches[-1]) < size:
        batches[-2:] = np.array_split(np.concatenate(batches[-2:]), 2)
    return batches


def divide(batch: Rows, ranks: int) -> list[Rows]:
    """A part for each rank, while the items last."""
    return np.array_split(batch, min(ranks, len(batch)))

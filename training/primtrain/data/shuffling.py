"""The order and batches of an epoch. They depend only on the seed, the epoch and the item ids.

Epochs count from 0, as they do in a dataset's stored masks.
"""

from itertools import pairwise

import numpy as np
from numpy.typing import NDArray

from primschema.counters import random_bits
from primschema.hashing import draw

Keys = NDArray[np.uint64]
"""Hashes of item ids, from `primschema.counters.item_keys`."""
Rows = NDArray[np.intp]
"""Row numbers in a table of items."""


def epoch_bits(keys: Keys, seed: int, purpose: str, epoch: int) -> NDArray[np.uint64]:
    """64 random bits for each item. Each purpose gets independent bits."""
    return random_bits(keys, draw(seed, purpose, epoch), 1)[:, 0]


def epoch_order(keys: Keys, seed: int, epoch: int) -> Rows:
    """The rows, in the order in which an epoch visits them."""
    return np.argsort(epoch_bits(keys, seed, "order", epoch), kind="stable")


def shuffled(count: int, seed: int, epoch: int) -> Rows:
    """An epoch's permutation of range(count), for things that have no id, such as episodes."""
    return epoch_order(np.arange(count, dtype=np.uint64), seed, epoch)


def cut_batches(order: Rows, size: int) -> list[Rows]:
    """Cut rows into batches."""
    return [order[start:stop] for start, stop in pairwise(batch_bounds(len(order), size).tolist())]


def batch_bounds(count: int, size: int) -> Rows:
    """Where each batch starts, and where the last one stops.

    If the last batch is under half the size, the last two are made equal, so that every rank
    can still get a part of each.
    """
    bounds = np.append(np.arange(0, count, size), count)
    if len(bounds) > 2 and 2 * (count - bounds[-2]) < size:
        bounds[-2] = (bounds[-3] + count + 1) // 2
    return bounds


def split_among_ranks(batch: Rows, ranks: int) -> list[Rows]:
    """One part of the batch for each rank, or fewer parts if there are fewer items than ranks."""
    return np.array_split(batch, min(ranks, len(batch)))

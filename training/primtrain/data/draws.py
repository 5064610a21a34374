"""An epoch's order and masks: functions of the seed, the epoch and the item's id alone."""

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from primschema.hashing import draw

MASKINGS = np.array([[True, False], [False, True], [True, True]])
"""Hide the modifier, the noun, or both."""


def epoch_order(item_ids: pa.ChunkedArray, seed: int, epoch: int) -> NDArray[np.intp]:
    """The rows, in the order in which an epoch visits them."""
    return np.argsort(_draw_each(item_ids, seed, "order", epoch), kind="stable")


def epoch_masks(item_ids: pa.ChunkedArray, seed: int, epoch: int) -> NDArray[np.bool_]:
    """[items, 2]: hide the modifier, the noun or both, a third of the time each."""
    masks: NDArray[np.bool_] = MASKINGS[_draw_each(item_ids, seed, "mask", epoch) % len(MASKINGS)]
    return masks


def shuffled(count: int, seed: int, epoch: int) -> NDArray[np.intp]:
    """An epoch's order of things that have a number and no id: episodes, and their places."""
    draws = (draw(seed, "order", epoch, number) for number in range(count))
    return np.argsort(np.fromiter(draws, np.uint64, count), kind="stable")


def _draw_each(item_ids: pa.ChunkedArray, seed: int, use: str, epoch: int) -> NDArray[np.uint64]:
    draws = (draw(seed, use, epoch, item_id.as_py()) for item_id in item_ids)
    return np.fromiter(draws, np.uint64, len(item_ids))

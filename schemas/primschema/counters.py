"""Counter-based random numbers, for whole arrays at once.

NumPy's generators may change between releases, but stored masks and episodes must not. The bits
for an item are the SplitMix64 sequence that starts at mix(xxh3(item id) ^ stream).
"""

from collections.abc import Iterable

import numpy as np
import xxhash
from numpy.typing import NDArray

_INCREMENT = np.uint64(0x9E3779B97F4A7C15)


def item_keys(item_ids: Iterable[str]) -> NDArray[np.uint64]:
    return np.fromiter((xxhash.xxh3_64_intdigest(id_.encode()) for id_ in item_ids), np.uint64)


def random_bits(keys: NDArray[np.uint64], stream: int, count: int) -> NDArray[np.uint64]:
    """[keys, count]. `stream` is a `primschema.hashing.draw` of the seed and the purpose."""
    counters = np.arange(1, count + 1, dtype=np.uint64)
    return _mix(_mix(keys ^ np.uint64(stream))[:, None] + _INCREMENT * counters)


def _mix(state: NDArray[np.uint64]) -> NDArray[np.uint64]:
    state = (state ^ (state >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    state = (state ^ (state >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return state ^ (state >> np.uint64(31))

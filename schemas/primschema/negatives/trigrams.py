"""A trigram language model with interpolated Kneser-Ney smoothing."""

import numpy as np
from numpy.typing import NDArray

BOUNDARY, UNKNOWN = 0, 1
"""The ids below those of words. Two boundaries stand before and after each text."""

_DISCOUNT = 0.75
_Ids = NDArray[np.int64]
_Floats = NDArray[np.float64]


class _Counts:
    def __init__(self, keys: _Ids) -> None:
        self.keys, counts = np.unique(keys, return_counts=True)
        self._counts = np.append(counts, 0).astype(float)
        self._padded = np.append(self.keys, -1)

    def __getitem__(self, keys: _Ids) -> _Floats:
        places = np.searchsorted(self.keys, keys)
        return np.where(self._padded[places] == keys, self._counts[places], 0)


class _Order:
    """The n-grams of one length. Each is a number with its words as digits in base `size`."""

    def __init__(self, grams: _Ids, size: int) -> None:
        self.size, self.grams = size, _Counts(grams)
        self._totals, self._followers = _Counts(grams // size), _Counts(self.grams.keys // size)

    def probabilities(self, grams: _Ids, shorter: _Floats) -> _Floats:
        contexts = grams // self.size
        totals = self._totals[contexts]
        mass = (self.grams[grams] - _DISCOUNT).clip(0)
        mass += _DISCOUNT * self._followers[contexts] * shorter
        return np.where(totals > 0, mass / totals.clip(1), shorter)


class Trigrams:
    def __init__(self, stream: _Ids, size: int) -> None:
        self._size = size
        grams, is_padding = self._trigrams(stream)
        grams = grams[~is_padding]
        self._orders: dict[int, _Order] = {}
        for length in (3, 2, 1):
            order = self._orders[length] = _Order(grams, size)
            # A shorter n-gram counts once for each distinct word that it follows.
            grams = order.grams.keys % size ** (length - 1)

    def _trigrams(self, stream: _Ids) -> tuple[_Ids, NDArray[np.bool_]]:
        grams = (stream[:-2] * self._size + stream[1:-1]) * self._size + stream[2:]
        return grams, (stream[1:-1] == BOUNDARY) & (stream[2:] == BOUNDARY)

    def log_probabilities(self, stream: _Ids) -> _Floats:
        """Of each id after the first two. That of a text's second boundary is 0."""
        every, is_padding = self._trigrams(stream)
        grams, places = np.unique(every, return_inverse=True)
        probabilities = np.full(len(grams), 1 / self._size)
        for length in (1, 2, 3):
            endings = grams % self._size**length
            probabilities = self._orders[length].probabilities(endings, probabilities)
        return np.where(is_padding, 0, np.log(probabilities)[places])

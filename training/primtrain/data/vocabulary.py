"""Whole words, lower-cased, and their numbers."""

from collections.abc import Sequence
from typing import Self

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

# In upper case, so that no word can be one of them.
SPECIAL_TOKENS = ("[PAD]", "[CLS]", "[SEP]", "[MASK]")
PAD, CLS, SEP, MASK = range(len(SPECIAL_TOKENS))

UNKNOWN = -1
"""A word outside the vocabulary. It is no token, so no prediction can equal it."""


class Vocabulary:
    def __init__(self, tokens: Sequence[str]) -> None:
        self.tokens = list(tokens)
        self._lookup = pa.array(self.tokens, pa.string())

    @classmethod
    def from_texts(cls, texts: pa.ChunkedArray) -> Self:
        """Every word of a column of word lists, sorted so that the order of rows is immaterial."""
        return cls([*SPECIAL_TOKENS, *pc.unique(lower_words(texts)).sort().to_pylist()])

    def __len__(self) -> int:
        return len(self.tokens)

    def encode(self, texts: pa.ChunkedArray) -> NDArray[np.int32]:
        """The numbers of all the texts' words, end to end."""
        numbers = pc.index_in(lower_words(texts), self._lookup).fill_null(UNKNOWN)
        return np.asarray(numbers, np.int32)


def lower_words(texts: pa.ChunkedArray) -> pa.ChunkedArray:
    return pc.utf8_lower(pc.list_flatten(texts))

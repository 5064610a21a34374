"""The vocabulary: whole words in lower case, each with a token id."""

from collections.abc import Sequence
from itertools import islice
from typing import Self

import pyarrow as pa
import pyarrow.compute as pc
import torch
from torch import Tensor

# In upper case, so that no word can be one of them.
SPECIAL_TOKENS = ("[PAD]", "[CLS]", "[SEP]", "[MASK]")
PAD, CLS, SEP, MASK = range(len(SPECIAL_TOKENS))

UNKNOWN = -1
"""The id of a word outside the vocabulary. No token has it, so no prediction can match it."""


class Vocabulary:
    def __init__(self, tokens: Sequence[str]) -> None:
        self.tokens = list(tokens)
        self._ids = {token: number for number, token in enumerate(self.tokens)}

    @classmethod
    def from_texts(cls, texts: pa.ChunkedArray) -> Self:
        """Every word in a column of word lists. They are sorted, so row order does not matter."""
        return cls([*SPECIAL_TOKENS, *pc.unique(lower_words(texts)).sort().to_pylist()])

    def __len__(self) -> int:
        return len(self.tokens)

    def encode(self, texts: Sequence[Sequence[str]], unknown: int = UNKNOWN) -> list[list[int]]:
        """The token ids of each text."""
        # Arrow made the vocabulary, and `str.lower` differs from it on a few letters.
        words = iter(lower_words(pa.array(texts, pa.list_(pa.string()))).to_pylist())
        return [[self._ids.get(w, unknown) for w in islice(words, len(text))] for text in texts]

    def encode_padded(self, texts: Sequence[Sequence[str]]) -> Tensor:
        """[texts, longest text]: token ids padded with PAD. An unknown word becomes MASK."""
        longest, encoded = max(map(len, texts)), self.encode(texts, unknown=MASK)
        padded = [ids + [PAD] * (longest - len(ids)) for ids in encoded]
        return torch.tensor(padded, dtype=torch.int64)


def lower_words(texts: pa.Array | pa.ChunkedArray) -> pa.ChunkedArray:
    """All the words of a column of word lists, end to end, in lower case."""
    return pc.utf8_lower(pc.list_flatten(texts))

"""Add up what a manifest records of a layer of negatives."""

from collections.abc import Iterable
from typing import Any, NamedTuple, Self


class NegativeTotals(NamedTuple):
    texts: int
    without: int
    """The texts that allow no negative."""
    negatives: int
    evaluation: int

    @classmethod
    def of(cls, splits: Iterable[Any]) -> Self:
        """`splits` are values of the layer's `statistics`."""
        splits = list(splits)
        return cls(
            texts=sum(split["texts"] for split in splits),
            without=sum(split["without"] for split in splits),
            negatives=sum(sum(split["kinds"].values()) for split in splits),
            evaluation=sum(sum(split["evaluation"].values()) for split in splits),
        )

"""The pairs of a whole corpus, with one object for each distinct pair. Most of them repeat."""

from collections.abc import Callable, Iterable, Iterator
from itertools import pairwise
from operator import attrgetter, itemgetter
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from primprep.engine.distinct import number_rows
from primprep.engine.results import Results
from primprep.language.rules import Kind

Phrase = tuple[str, str, str]
"""A modifier, its noun and its kind."""


class BarePair(NamedTuple):
    """A `Pair` without its positions."""

    modifier: str
    noun: str
    kind: Kind
    nominal: bool


is_nominal: Callable[[BarePair], bool] = attrgetter("nominal")
lemmas_of: Callable[[BarePair], tuple[str, str]] = itemgetter(0, 1)
phrase_of: Callable[[BarePair], Phrase] = itemgetter(0, 1, 2)


class PairLists:
    """Each text's pairs, laid out as Arrow lays out lists.

    Text `n` has the pairs `_distinct[_numbers[_offsets[n] : _offsets[n + 1]]]`.
    """

    def __init__(self, parsed: Results[str], texts: Iterable[str]) -> None:
        distinct: dict[tuple[Any, ...], int] = {}
        numbers, counts = [np.zeros(0, np.int32)], [np.zeros(0, np.int32)]
        for table in parsed.tables(texts, "pairs"):
            lists = table["pairs"].combine_chunks()
            pairs = pa.Table.from_struct_array(lists.flatten()).select(BarePair._fields)
            in_batch, examples = number_rows(pairs.columns)
            found = zip(*pairs.take(examples).to_pydict().values(), strict=True)
            in_corpus = [distinct.setdefault(pair, len(distinct)) for pair in found]
            numbers.append(np.array(in_corpus, np.int32)[in_batch])
            counts.append(lists.value_lengths().to_numpy())
        self._distinct = np.fromiter(map(BarePair._make, distinct), object)
        self._numbers, self._offsets = np.concatenate(numbers), _offsets(np.concatenate(counts))

    def where(self, wanted: Callable[[BarePair], object]) -> Iterator[list[BarePair]]:
        """For each text, the pairs of it that are wanted."""
        kept = np.array([bool(wanted(pair)) for pair in self._distinct], bool)[self._numbers]
        pairs = self._distinct[self._numbers[kept]].tolist()
        offsets = _offsets(kept)[self._offsets].data  # A memoryview gives plain ints, with no list.
        return (pairs[start:end] for start, end in pairwise(offsets))


def _offsets(counts: NDArray[Any]) -> NDArray[np.intp]:
    """The sum of the counts before each one, and then the total."""
    return np.append(0, np.cumsum(counts))

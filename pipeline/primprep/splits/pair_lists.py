"""The pairs of a whole corpus, with one object for each distinct pair. Most of them repeat."""

from collections.abc import Callable, Iterable
from itertools import pairwise
from operator import attrgetter, itemgetter
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from primprep.engine.distinct import number_rows
from primprep.engine.results import Results
from primprep.language.rules import Kind
from primprep.stages.parse import PAIR_LIST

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
    def __init__(self, parsed: Results[str], texts: Iterable[str]) -> None:
        chunks = (table["pairs"].combine_chunks() for table in parsed.tables(texts, "pairs"))
        lists = pa.chunked_array(chunks, PAIR_LIST).combine_chunks()
        pairs = pa.Table.from_struct_array(lists.flatten()).select(BarePair._fields)
        self._offsets = np.append(0, np.cumsum(lists.value_lengths().to_numpy()))
        self._numbers, examples = number_rows(pairs.columns)
        distinct = map(BarePair, *pairs.take(examples).to_pydict().values())
        self._distinct = np.fromiter(distinct, object)

    def where(self, wanted: Callable[[BarePair], object]) -> list[list[BarePair]]:
        """For each text, the pairs of it that are wanted."""
        kept = np.array([bool(wanted(pair)) for pair in self._distinct], bool)[self._numbers]
        pairs = self._distinct[self._numbers[kept]].tolist()
        offsets = np.append(0, np.cumsum(kept))[self._offsets].tolist()
        return [pairs[start:end] for start, end in pairwise(offsets)]

"""Parse each text into words, tags and modifier-noun pairs."""

import sys
from collections.abc import Iterable, Iterator
from itertools import accumulate, chain, islice
from typing import Any

import pyarrow as pa

from primprep.engine.backend import Backend
from primprep.engine.gc_tuning import rare_collections
from primprep.engine.results import Results, read_batches
from primprep.engine.stage import Stage
from primprep.language.rules import Pair, find_pairs
from primprep.language.tokens import Parser, Token
from primschema.tables import PAIR_FIELDS, WORD_FIELDS

WORD_COLUMNS = [field.name for field in WORD_FIELDS]

_PAIR = pa.struct([*PAIR_FIELDS, pa.field("nominal", pa.bool_())])
_SCHEMA = pa.schema([*WORD_FIELDS, pa.field("pairs", pa.list_(_PAIR))])


def parse_stage(parser: Backend[Parser]) -> Stage[str]:
    return Stage(
        name="parse", version=1, compute=_parse, identify=str, partition_size=2000, backend=parser
    )


def read_pairs(parsed: Results[str], texts: Iterable[str]) -> Iterator[list[Pair]]:
    interned = _InternedPairs()
    for table in read_batches(map(parsed.address, texts), "pairs"):
        lists = table["pairs"].combine_chunks()
        columns = (column.to_pylist() for column in lists.flatten().flatten())
        pairs = map(interned.__getitem__, zip(*columns, strict=True))
        for count in lists.value_lengths().to_pylist():
            yield list(islice(pairs, count))


class _InternedPairs(dict[tuple[Any, ...], Pair]):
    """Keeps one copy of each distinct pair. A corpus has millions, and most of them repeat."""

    def __missing__(self, values: tuple[Any, ...]) -> Pair:
        pair = Pair._make((*map(sys.intern, values[:3]), *values[3:]))
        self[pair] = pair
        return pair


@rare_collections()
def _parse(texts: list[str], parser: Parser) -> pa.Table:
    parses = parser.parse(texts)
    offsets = pa.array(accumulate(map(len, parses), initial=0), pa.int32())
    values = list(chain.from_iterable(chain.from_iterable(parses)))
    # A token's first fields are those of the word columns, in their order.
    columns = [
        pa.ListArray.from_arrays(
            offsets, pa.array(values[place :: len(Token._fields)], field.type.value_type)
        )
        for place, field in enumerate(WORD_FIELDS)
    ]
    pairs = pa.array(list(map(_distinct_pairs, parses)), pa.list_(_PAIR))
    return pa.Table.from_arrays([*columns, pairs], schema=_SCHEMA)


def _distinct_pairs(tokens: list[Token]) -> list[Pair]:
    # A parser may split one token into words with the same span. Items' ids come from their spans,
    # so keep one pair for each.
    pairs = {
        (tokens[pair.modifier_index].start, tokens[pair.noun_index].start): pair
        for pair in find_pairs(tokens)
    }
    return list(pairs.values())

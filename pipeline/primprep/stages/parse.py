"""Parse each text into words, tags and modifier-noun pairs."""

import sys
from collections.abc import Callable, Iterable, Iterator
from functools import partial
from itertools import accumulate, pairwise

import numpy as np
import pyarrow as pa

from primprep.engine.backend import Backend
from primprep.engine.distinct import number_rows
from primprep.engine.gc_tuning import rare_collections
from primprep.engine.results import Results
from primprep.engine.stage import Stage
from primprep.language.rules import Pair, is_nominal, pairs_in
from primprep.language.tokens import Parse, Parser, parse_each
from primschema.tables import PAIR_FIELDS, WORD_FIELDS

WORD_COLUMNS = [field.name for field in WORD_FIELDS]

_PAIR = pa.struct([*PAIR_FIELDS, pa.field("nominal", pa.bool_())])
_SCHEMA = pa.schema([*WORD_FIELDS, pa.field("pairs", pa.list_(_PAIR))])
# Does what `Pair._make` does, but in C.
_as_pair: Callable[[tuple[object, ...]], Pair] = partial(tuple.__new__, Pair)


def parse_stage(parser: Backend[Parser]) -> Stage[str]:
    return Stage(
        name="parse", version=1, compute=_parse, identify=str, partition_size=2000, backend=parser
    )


def read_pairs(parsed: Results[str], texts: Iterable[str]) -> Iterator[list[Pair]]:
    """Equal pairs are one object. A corpus has millions, and most of them repeat."""
    tables = [_SCHEMA.empty_table().select(["pairs"]), *parsed.tables(texts, "pairs")]
    lists = pa.concat_tables(tables)["pairs"].combine_chunks()
    stored = lists.flatten()
    numbers, examples = number_rows(pa.Table.from_struct_array(stored).columns)
    distinct = np.fromiter(_as_pairs(stored.take(examples)), object)
    return iter(_cut_like(lists, distinct[numbers].tolist()))


def nominal_pairs(table: pa.Table) -> list[list[Pair]]:
    """For each row of this stage's results, the pairs that become items."""
    lists = table["pairs"].combine_chunks()
    every = _cut_like(lists, _as_pairs(lists.flatten()))
    return [list(filter(is_nominal, pairs)) for pairs in every]


def _as_pairs(stored: pa.StructArray) -> list[Pair]:
    fields = [column.to_pylist() for column in stored.flatten()]
    words = (map(sys.intern, field) for field in fields[:3])
    return list(map(_as_pair, zip(*words, *fields[3:], strict=True)))


def _cut_like(lists: pa.ListArray, pairs: list[Pair]) -> list[list[Pair]]:
    bounds = accumulate(lists.value_lengths().to_pylist(), initial=0)
    return [pairs[start:end] for start, end in pairwise(bounds)]


@rare_collections()
def _parse(texts: list[str], parser: Parser) -> pa.Table:
    columns: list[list[object]] = [[] for _ in WORD_FIELDS]
    offsets, pairs = [0], []
    for parse in parse_each(parser, texts):
        # A parse's first fields are those of the word columns, in their order.
        for column, values in zip(columns, parse, strict=False):
            column += values
        offsets.append(len(columns[0]))
        pairs.append(_distinct_pairs(parse))
    ends = pa.array(offsets, pa.int32())
    words = [
        pa.ListArray.from_arrays(ends, pa.array(column, field.type.value_type))
        for column, field in zip(columns, WORD_FIELDS, strict=True)
    ]
    return pa.Table.from_arrays([*words, pa.array(pairs, pa.list_(_PAIR))], schema=_SCHEMA)


def _distinct_pairs(parse: Parse) -> list[Pair]:
    # A parser may split one token into words with the same span. Items' ids come from their spans,
    # so keep one pair for each.
    starts = parse.starts
    pairs = {
        (starts[each.modifier_index], starts[each.noun_index]): each for each in pairs_in(parse)
    }
    return list(pairs.values())

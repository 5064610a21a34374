"""Parse each text into words, tags and modifier-noun pairs."""

import pyarrow as pa

from primprep.engine.backend import Backend
from primprep.engine.gc_tuning import rare_collections
from primprep.engine.stage import Stage
from primprep.language.rules import Pair, pairs_in
from primprep.language.tokens import Parse, Parser, parse_each
from primschema.tables import PAIR_FIELDS, WORD_FIELDS

WORD_COLUMNS = [field.name for field in WORD_FIELDS]

_PAIRS = pa.list_(pa.struct([*PAIR_FIELDS, pa.field("nominal", pa.bool_())]))
_SCHEMA = pa.schema([*WORD_FIELDS, pa.field("pairs", _PAIRS)])


def parse_stage(parser: Backend[Parser]) -> Stage[str]:
    return Stage(
        name="parse", version=1, compute=_parse, identify=str, partition_size=2000, backend=parser
    )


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
    return pa.Table.from_arrays([*words, pa.array(pairs, _PAIRS)], schema=_SCHEMA)


def _distinct_pairs(parse: Parse) -> list[Pair]:
    # A parser may split one token into words with the same span. Items' ids come from their spans,
    # so keep one pair for each.
    starts = parse.starts
    pairs = {
        (starts[each.modifier_index], starts[each.noun_index]): each for each in pairs_in(parse)
    }
    return list(pairs.values())

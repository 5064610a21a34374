"""Captions to words and pairs."""

from collections.abc import Iterable, Iterator

import pyarrow as pa

from primprep.backend import Backend
from primprep.engine.results import Results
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
    for row in parsed.read(texts, "pairs"):
        yield [Pair(**pair) for pair in row["pairs"]]


def _parse(texts: list[str], parser: Parser) -> pa.Table:
    return pa.Table.from_pylist([_row(tokens) for tokens in parser.parse(texts)], _SCHEMA)


def _row(tokens: list[Token]) -> dict[str, object]:
    # The words of one written token can share its span, and an item's id comes from its spans.
    pairs = {
        (tokens[pair.modifier_index].start, tokens[pair.noun_index].start): pair
        for pair in find_pairs(tokens)
    }
    return {
        "words": [token.text for token in tokens],
        "lemmas": [token.lemma for token in tokens],
        "upos": [token.upos for token in tokens],
        "xpos": [token.xpos for token in tokens],
        "char_starts": [token.start for token in tokens],
        "char_ends": [token.end for token in tokens],
        "pairs": [pair._asdict() for pair in pairs.values()],
    }

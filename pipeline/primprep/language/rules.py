"""The seven rules of Nikolaus et al. (2019) that read modifier-noun pairs from a UD parse."""

from collections.abc import Iterator, Sequence
from typing import Literal, NamedTuple

from primprep.language.tokens import NO_HEAD, Parse, Token

Kind = Literal["adjective", "verb"]

_LINKING = frozenset({"amod", "conj", "nsubj", "acl", "acl:relcl"})
# UD tags the "is" of "there is a cat" as a verb, but it says nothing of the cat. Some lemmatisers
# leave its forms as they are.
_BE = frozenset({"be", "am", "are", "been", "being", "is", "was", "were", "'m", "'re", "'s"})
_Edges = list[tuple[int, str, int]]  # each dependent, its relation and its head


class Pair(NamedTuple):
    """Two lemmas and their positions. `nominal` is true if `noun` is tagged NOUN or PROPN."""

    modifier: str
    noun: str
    kind: Kind
    modifier_index: int
    noun_index: int
    nominal: bool


def find_pairs(tokens: Sequence[Token]) -> list[Pair]:
    return pairs_in(Parse.of(tokens))


def pairs_in(parse: Parse) -> list[Pair]:
    """Every pair once, ordered by the modifier's position and then the noun's."""
    lemmas, upos, heads = parse.lemmas, parse.upos, parse.heads
    edges = [
        (index, relation, heads[index])
        for index, relation in enumerate(parse.deprels)
        if relation in _LINKING and heads[index] != NO_HEAD
    ]
    links = set(_direct_links(upos, edges))
    links |= set(_further_adjectives(upos, edges, links))
    return [
        Pair(
            lemmas[modifier],
            lemmas[noun],
            "adjective" if upos[modifier] == "ADJ" else "verb",
            modifier,
            noun,
            upos[noun] in ("NOUN", "PROPN"),
        )
        for modifier, noun in sorted(links)
        if lemmas[modifier] not in _BE
    ]


def _direct_links(upos: Sequence[str], edges: _Edges) -> Iterator[tuple[int, int]]:
    """Positions of a modifier and its noun, where one edge joins them."""
    for index, relation, head in edges:
        match relation:
            case "amod" if upos[index] == "ADJ":  # A1: a red bus
                yield index, head
            case "nsubj" if upos[head] == "ADJ":  # A2: the bus is red
                yield head, index
            case "nsubj" if upos[head] == "VERB":  # V1: a horse eats
                yield head, index
            case "acl:relcl" | "acl" if upos[index] == "VERB":  # V2, V3: a horse (that is) eating
                yield index, head


def _further_adjectives(
    upos: Sequence[str], edges: _Edges, links: set[tuple[int, int]]
) -> Iterator[tuple[int, int]]:
    """A3 (a red and blue bus) and A4 (a dark red bus): one step from a linked adjective."""
    for index, relation, head in edges:
        if relation in ("conj", "amod") and upos[index] == upos[head] == "ADJ":
            yield from ((index, noun) for modifier, noun in links if modifier == head)

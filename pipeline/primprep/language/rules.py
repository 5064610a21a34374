"""The seven rules of Nikolaus et al. (2019) that read modifier-noun pairs from a UD parse."""

from collections.abc import Iterator, Sequence
from typing import Literal, NamedTuple

from primprep.language.tokens import NO_HEAD, Token

Kind = Literal["adjective", "verb"]

_LINKING = frozenset({"amod", "conj", "nsubj", "acl", "acl:relcl"})
# UD tags the "is" of "there is a cat" as a verb, but it says nothing of the cat. Some lemmatisers
# leave its forms as they are.
_BE = frozenset({"be", "am", "are", "been", "being", "is", "was", "were", "'m", "'re", "'s"})
_Edges = list[tuple[int, Token]]


class Pair(NamedTuple):
    """Two lemmas and their positions. `nominal` is true if `noun` is tagged NOUN or PROPN."""

    modifier: str
    noun: str
    kind: Kind
    modifier_index: int
    noun_index: int
    nominal: bool


def find_pairs(tokens: Sequence[Token]) -> list[Pair]:
    """Every pair once, ordered by the modifier's position and then the noun's."""
    edges = [
        (index, token)
        for index, token in enumerate(tokens)
        if token.deprel in _LINKING and token.head != NO_HEAD
    ]
    links = set(_direct_links(tokens, edges))
    links |= set(_further_adjectives(tokens, edges, links))
    return [
        Pair(
            modifier=tokens[modifier].lemma,
            noun=tokens[noun].lemma,
            kind="adjective" if tokens[modifier].upos == "ADJ" else "verb",
            modifier_index=modifier,
            noun_index=noun,
            nominal=tokens[noun].upos in ("NOUN", "PROPN"),
        )
        for modifier, noun in sorted(links)
        if tokens[modifier].lemma not in _BE
    ]


def _direct_links(tokens: Sequence[Token], edges: _Edges) -> Iterator[tuple[int, int]]:
    """Positions of a modifier and its noun, where one edge joins them."""
    for index, token in edges:
        match token.deprel:
            case "amod" if token.upos == "ADJ":  # A1: a red bus
                yield index, token.head
            case "nsubj" if tokens[token.head].upos == "ADJ":  # A2: the bus is red
                yield token.head, index
            case "nsubj" if tokens[token.head].upos == "VERB":  # V1: a horse eats
                yield token.head, index
            case "acl:relcl" | "acl" if token.upos == "VERB":  # V2, V3: a horse (that is) eating
                yield index, token.head


def _further_adjectives(
    tokens: Sequence[Token], edges: _Edges, links: set[tuple[int, int]]
) -> Iterator[tuple[int, int]]:
    """A3 (a red and blue bus) and A4 (a dark red bus): one step from a linked adjective."""
    for index, token in edges:
        if token.upos == "ADJ" and token.deprel in ("conj", "amod"):
            for modifier, noun in links:
                if modifier == token.head and tokens[modifier].upos == "ADJ":
                    yield index, noun

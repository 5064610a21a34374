"""The interface of a parser, and the tokens that it returns."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple, Protocol, runtime_checkable

NO_HEAD = -1


class Token(NamedTuple):
    """A word or punctuation mark. `caption[start:end] == text`, in the caption as it was given."""

    text: str
    lemma: str  # in lower case
    upos: str  # universal tag
    xpos: str  # Penn tag
    start: int
    end: int
    head: int  # an index into the caption's tokens; NO_HEAD for a root or an unattached word
    deprel: str  # Universal Dependencies relation to the head


class Parse(NamedTuple):
    """A text's tokens, field by field. It is far cheaper to make than a `Token` for each word."""

    words: Sequence[str] = ()
    lemmas: Sequence[str] = ()
    upos: Sequence[str] = ()
    xpos: Sequence[str] = ()
    starts: Sequence[int] = ()
    ends: Sequence[int] = ()
    heads: Sequence[int] = ()
    deprels: Sequence[str] = ()

    @classmethod
    def of(cls, tokens: Sequence[Token]) -> "Parse":
        return cls(*zip(*tokens, strict=True))

    def tokens(self) -> list[Token]:
        return list(map(Token._make, zip(*self, strict=True)))


class Parser(Protocol):
    def parse(self, texts: Sequence[str]) -> list[list[Token]]:
        """A list of tokens for each text, covering all its sentences. Whitespace is left out.

        A text's result does not depend on the other texts.
        """
        ...


@runtime_checkable
class FieldParser(Protocol):
    """A parser that can also do without making tokens."""

    def parse_fields(self, texts: Sequence[str]) -> Iterator[Parse]: ...


def parse_each(parser: Parser, texts: Sequence[str]) -> Iterator[Parse]:
    if isinstance(parser, FieldParser):
        return parser.parse_fields(texts)
    return map(Parse.of, parser.parse(texts))

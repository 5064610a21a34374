"""The interface of a parser, and the tokens that it returns."""

from collections.abc import Sequence
from typing import NamedTuple, Protocol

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


class Parser(Protocol):
    def parse(self, texts: Sequence[str]) -> list[list[Token]]:
        """A list of tokens for each text, covering all its sentences. Whitespace is left out.

        A text's result does not depend on the other texts.
        """
        ...

"""Normalise a caption for the parsers, and map positions back to the original text."""

import re
from dataclasses import dataclass

_WORD = re.compile(r"\S+")
# The dotted capital I is the one character that `lower` would turn into two.
_FOLDS = str.maketrans({"\u0130": "i", "\u2019": "'"}) | dict.fromkeys(
    [*range(0x20), *range(0x7F, 0xA0)], " "
)


@dataclass(frozen=True)
class PlainText:
    """A caption in lower case and with single spaces.

    Otherwise a statistical parser reads "A Black Cat" as a name, and a stray newline as a word or
    as the end of a sentence.
    """

    caption: str
    text: str
    origins: list[int]  # where in `caption` each character of `text` came from

    @classmethod
    def of(cls, caption: str) -> "PlainText":
        folded = fold(caption)
        origins: list[int] = []
        for word in _WORD.finditer(folded):
            origins.extend(range(word.start(), word.end() + 1))
        return cls(caption, " ".join(folded.split()), origins[:-1])

    def locate(self, start: int, end: int) -> tuple[str, int, int]:
        """The original text and span of `text[start:end]`."""
        start, end = self.origins[start], self.origins[end - 1] + 1
        return self.caption[start:end], start, end


def fold(text: str) -> str:
    """Lower-case the text, straighten apostrophes and blank control codes. No character moves."""
    is_plain = text.isascii() and text.isprintable()
    return (text if is_plain else text.translate(_FOLDS)).lower()

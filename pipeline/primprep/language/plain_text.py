"""Captions as the parsers read them, with the way back to the original characters."""

import re
from dataclasses import dataclass

_WORD = re.compile(r"\S+")


@dataclass(frozen=True)
class PlainText:
    """A caption in lower case and with single spaces.

    Statistical parsers take "A Black Cat" for a name, and a stray newline for a word or a break.
    """

    caption: str
    text: str
    origins: list[int]  # where in `caption` each character of `text` came from

    @classmethod
    def of(cls, caption: str) -> "PlainText":
        origins: list[int] = []
        for word in _WORD.finditer(caption):
            origins.extend(range(word.start(), word.end() + 1))
        return cls(caption, " ".join(fold(caption).split()), origins[:-1])

    def locate(self, start: int, end: int) -> tuple[str, int, int]:
        """The original text and span of `text[start:end]`."""
        start, end = self.origins[start], self.origins[end - 1] + 1
        return self.caption[start:end], start, end


def fold(text: str) -> str:
    """Lower case and straight apostrophes, with every character left at its position."""
    # The dotted capital I is the one character that `lower` turns into two.
    return text.replace("\u0130", "i").replace("\u2019", "'").lower()

"""Words and punctuation, split as the English UD treebanks split them."""

import re

from primprep.language.plain_text import fold

_LETTER = r"(?:[^\W_]|[\u0300-\u036f])"  # with combining accents
_TOKEN = re.compile(
    rf"""
      \d+(?:[.,:]\d+)+                      # 3.5, 10:30
    | (?:[a-z]\.){{2,}}                     # u.s.
    | (?:mrs?|ms|dr|st|mt)\.                # a full stop that ends no sentence
    | [a-z]+(?=n't\b) | n't\b               # is|n't
    | '(?:s|re|m|ve|ll|d)\b                 # dog|'s
    | (?:o')?{_LETTER}+
    | \.{{2,}} | -{{2,}} | \S
    """,
    re.VERBOSE,
)


def tokenize(text: str) -> tuple[list[str], list[tuple[int, int]]]:
    """Each token in lower case, and its span. A hyphen with no space around it stays "-"."""
    forms, spans = [], []
    for match in _TOKEN.finditer(fold(text)):
        start, end = span = match.span()
        form = match.group()
        if form == "-" and not (
            text[start - 1 : start].isalnum() and text[end : end + 1].isalnum()
        ):
            form = "--"
        forms.append(form)
        spans.append(span)
    return forms, spans

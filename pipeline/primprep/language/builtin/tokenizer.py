"""Words and punctuation, split as the English UD treebanks split them."""

import re

from primprep.language.plain_text import fold

_LETTER = r"(?:[^\W_]|[\u0300-\u036f])"  # with combining accents
_TOKEN = re.compile(
    rf"""
      [a-z]++(?![^ ])                       # most words, which need none of the tests below
    | \d+(?:[.,:]\d+)+                      # 3.5, 10:30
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
    folded = fold(text)
    spans = list(map(re.Match.span, _TOKEN.finditer(folded)))
    forms = [folded[start:end] for start, end in spans]
    if "-" in folded:
        for index, (start, end) in enumerate(spans):
            joins = text[start - 1 : start].isalnum() and text[end : end + 1].isalnum()
            if forms[index] == "-" and not joins:
                forms[index] = "--"
    return forms, spans

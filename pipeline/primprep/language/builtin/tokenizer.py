"""Words and punctuation, split as the English UD treebanks split them."""

import re
from itertools import accumulate

from primprep.language.plain_text import fold

_LETTER = r"(?:[^\W_]|[\u0300-\u036f])"  # with combining accents
_TOKEN = re.compile(
    rf"""(?=\S)(                            # Nothing is tried at a space.
      [a-z]++(?![^ ])                       # most words, which need none of the tests below
    | \d+(?:[.,:]\d+)+                      # 3.5, 10:30
    | (?:[a-z]\.){{2,}}                     # u.s.
    | (?:mrs?|ms|dr|st|mt)\.                # a full stop that ends no sentence
    | [a-z]+(?=n't\b) | n't\b               # is|n't
    | '(?:s|re|m|ve|ll|d)\b                 # dog|'s
    | (?:o')?{_LETTER}+
    | \.{{2,}} | -{{2,}} | \S
    )""",
    re.VERBOSE,
)


def tokenize(text: str) -> tuple[list[str], list[int], list[int]]:
    """The tokens in lower case, their starts and their ends. A hyphen within a word stays "-"."""
    gaps_and_forms = _TOKEN.split(fold(text))
    bounds = list(accumulate(map(len, gaps_and_forms)))
    forms, starts, ends = gaps_and_forms[1::2], bounds[:-1:2], bounds[1::2]
    if "-" in forms:
        for index, at in enumerate(starts):
            if forms[index] == "-" and not (
                text[at - 1 : at].isalnum() and text[at + 1 : at + 2].isalnum()
            ):
                forms[index] = "--"
    return forms, starts, ends

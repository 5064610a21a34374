"""Recognise an adjective after "is", with the words of degree before it: "is a bit too chewy".

Word by word, these mislead: "close" and "pretty" are usually adverbs, "light" is usually a noun,
and "much" and "little" would describe the subject.
"""

from collections.abc import Sequence
from itertools import pairwise

from primprep.language.builtin.lexicon import Word
from primprep.language.builtin.tags import ADJECTIVES
from primprep.language.builtin.words import (
    ATTRIBUTIVES,
    DEGREE_PHRASES,
    DEGREE_WORDS,
    INTENSIFIERS,
    MEASURES,
)

_CLAUSE_ENDS = (".", ":", ",", "CC")


def predicate_tags(ahead: Sequence[Word]) -> list[str]:
    """Tags for the words after "is", up to its adjective, or none if it has no adjective."""
    tags: list[str] = []
    while len(tags) < len(ahead) - 1:
        word, after = ahead[len(tags)], ahead[len(tags) + 1]
        graded = bool(tags) and ahead[len(tags) - 1].form in INTENSIFIERS
        if phrase := DEGREE_PHRASES.get((word.form, after.form)):
            tags += phrase
        elif word.usual == "CD" and after.form in MEASURES:
            tags += ("CD", after.usual)
        elif _is_adjective(word, after, graded) and not _has_noun(ahead[len(tags) + 1 :]):
            return [*tags, word.adjective or "JJ"]
        elif word.usual.startswith("RB") or word.form in DEGREE_WORDS:
            tags.append("RB")
        else:
            break
    return []


def _is_adjective(word: Word, after: Word, graded: bool) -> bool:
    if word.form == "close":
        return after.form not in ("up", "-")
    if word.form == "far":
        return after.form == "from"
    if word.form == "pretty" or word.form in ATTRIBUTIVES:
        return after.usual in _CLAUSE_ENDS
    if word.form in DEGREE_WORDS:
        return False
    is_participle = word.verb in ("VBN", "VBG")  # "is chopped up", "is striking a pose"
    if word.usual in ADJECTIVES and not is_participle:
        return word.form != "next" and after.usual not in ("VBG", "VBN", *ADJECTIVES)
    return graded and word.is_open and not word.usual.startswith("RB")


def _has_noun(rest: Sequence[Word]) -> bool:
    """Whether the adjective before these words is a noun's: "is a little black and white dog"."""
    for word, after in pairwise(rest):
        if not (word.usual in ADJECTIVES or (word.usual in ("CC", ",") and after.adjective)):
            return word.continues_phrase
    return False

"""Change some words of a text, and keep its articles, capitals and spacing right."""

import re
from collections.abc import Iterable, Iterator
from string import capwords
from typing import NamedTuple

from primprep.negatives.sentence import Sentence

_TAKES_AN = re.compile(r"(?!uni|use|uk|one\b|eu)[aeiou]|hour|honest|8|1[18]\b", re.IGNORECASE)


class Edit(NamedTuple):
    """Put `words` in place of the tokens from `first` up to `end`. Either may be empty."""

    first: int
    end: int
    words: str


class Proposal(NamedTuple):
    edits: tuple[Edit, ...]
    targets: tuple[int, ...]
    """The words that it changes, or that it says something more of."""
    weight: float = 1.0


class Change(NamedTuple):
    start: int
    end: int
    true_start: int
    true_end: int


def article_for(words: str) -> str:
    return "an" if _TAKES_AN.match(words) else "a"


def apply_edits(sentence: Sentence, edits: Iterable[Edit]) -> tuple[str, list[Change]]:
    text, changes, done = "", [], 0
    for edit in sorted(_with_articles(sentence, edits)):
        start, end, words = _in_characters(sentence, edit)
        text += sentence.text[done:start]
        changes.append(Change(len(text), len(text) + len(words), start, end))
        text, done = text + words, end
    return text + sentence.text[done:], changes


def _with_articles(sentence: Sentence, edits: Iterable[Edit]) -> Iterator[Edit]:
    for edit in edits:
        yield edit
        if (old := sentence.form(edit.first - 1)) in ("a", "an"):
            new = article_for(edit.words or sentence.form(edit.end))
            if new != old:
                yield Edit(edit.first - 1, edit.first, new)


def _in_characters(sentence: Sentence, edit: Edit) -> tuple[int, int, str]:
    tokens, (first, end, words) = sentence.tokens, edit
    if sentence.text.isupper():
        words = words.upper()
    elif not any(word[0].islower() for word in sentence.text.split()):
        words = capwords(words)  # A word with no capital would give the negative away.
    if first == end and first:
        return tokens[first - 1].end, tokens[first - 1].end, f" {words}"
    if not words:
        return tokens[first - 1].end, tokens[end - 1].end, ""
    if first == end:
        raise ValueError("Nothing can be put before the first word, which may have a capital")
    if tokens[first].text[0].isupper() and sentence.tag(first - 1) == ".":
        words = words[0].upper() + words[1:]
    return tokens[first].start, tokens[end - 1].end, words

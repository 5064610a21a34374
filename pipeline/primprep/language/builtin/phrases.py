"""Noun and adjective phrases: where each ends, which word heads it, and the edges inside it."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from primprep.language.builtin.lexicon import Word
from primprep.language.builtin.tags import ADJECTIVES, DETERMINERS, NOUNS
from primprep.language.tokens import NO_HEAD

_PARTICIPLES = ("VBG", "VBN")
_BEFORE_JOINER = ADJECTIVES | {",", "VBN"}
_STARTS = DETERMINERS | NOUNS | ADJECTIVES | {"CD", "RB", *_PARTICIPLES}
_RESUMING = ADJECTIVES | {"VBN"}
_JOINERS = frozenset({"POS", "HYPH", "CC", ","})
_RELATIONS = (
    {"DT": "det", "PRP$": "nmod:poss", "WP$": "nmod:poss", "CD": "nummod", "RB": "advmod"}
    | dict.fromkeys([*ADJECTIVES, *_PARTICIPLES], "amod")
    | dict.fromkeys(NOUNS, "compound")
)


@dataclass(slots=True)
class Tree:
    """A tagged caption and the edges drawn so far.

    The lemmas and tags end with two extra full stops. An index past the last word, before the
    first word or equal to NO_HEAD then reads as the end of a sentence.
    """

    words: Sequence[Word]
    lemmas: Sequence[str]
    tags: Sequence[str]
    universal: Sequence[str]
    heads: list[int]
    relations: list[str]

    def link(self, dependent: int, head: int, relation: str) -> None:
        if head != NO_HEAD:
            self.heads[dependent], self.relations[dependent] = head, relation


def reduce_phrases(tree: Tree) -> Iterator[int]:
    """Link each phrase's words to its head, and yield the heads and the words between phrases."""
    tags, start, count = tree.tags, 0, len(tree.words)
    while start < count:
        may_start = tags[start] in _STARTS or tags[start + 1] == "HYPH"
        end = _phrase_end(tree, start) if may_start else start
        if end - start > 1:
            yield _link_phrase(tree, start, end)
            start = end
        else:
            yield start
            start += 1


def _phrase_end(tree: Tree, start: int) -> int:
    """The index just past the phrase at `start`. A phrase is determiners, modifiers and nouns."""
    tags = tree.tags
    end = index = start
    while tags[index] in DETERMINERS:
        end = index = index + 1
    after_noun = False
    while True:
        tag = tags[index]
        if tag in NOUNS:
            end, after_noun = index + 1, True
        elif tag == "HYPH" and index > start:
            index += 1  # Whatever follows a hyphen belongs to the same word.
            end, after_noun = index + 1, tags[index] in NOUNS
        elif tag == "POS" and after_noun:
            after_noun = False
        elif after_noun:
            if tag not in _RESUMING or not _resumes_modifiers(tree, index):
                return end
            after_noun = False
        elif tag in ADJECTIVES or tag == "CD":
            end = index + 1
        elif not _joins_modifiers(tree, start, index):
            return end
        index += 1


def _resumes_modifiers(tree: Tree, index: int) -> bool:
    """Whether the noun before this adjective or participle is a modifier: "snow covered slope"."""
    tag, following = tree.tags[index], tree.tags[index + 1]
    if tree.tags[index - 1] == "NNS" or tree.words[index - 1].animate:
        return False
    return following in NOUNS or (tag == "VBN" and following in ADJECTIVES)


def _joins_modifiers(tree: Tree, start: int, index: int) -> bool:
    """Whether this word, which is not an adjective, can be one of a noun's modifiers."""
    tag, following = tree.tags[index], tree.tags[index + 1]
    if following == "HYPH":
        return tag != "."
    # Inside a phrase, after a preposition or at a sentence's start, a participle is a modifier.
    inside = index > start or tree.tags[index - 1] in ("IN", ".")
    if tag == "RB":
        return following in ADJECTIVES or (inside and following in ("VBN", "RB"))
    if tag in _PARTICIPLES:
        return inside and (following in NOUNS or following in ADJECTIVES)
    if tag in ("CC", ",") and index > start and tree.tags[index - 1] in _BEFORE_JOINER:
        if following in ADJECTIVES or following in ("CC", "RB"):
            return True
        return tree.tags[index + 2] in NOUNS  # a blue and gold bag
    return tag == "''" and index > start


def _link_phrase(tree: Tree, start: int, end: int) -> int:
    tags = tree.tags
    if _JOINERS.isdisjoint(tags[start:end]):  # Most phrases: each word describes the last.
        for index in range(start, end - 1):
            tree.heads[index], tree.relations[index] = end - 1, _RELATIONS.get(tags[index], "dep")
        return end - 1
    marks = [i for i in range(start + 1, end - 1) if tags[i] == "POS" and tags[i - 1] in NOUNS]
    head = NO_HEAD
    for stop in (*marks, end):  # In "a man's red hat", each part owns the next.
        owner = head
        *modifiers, head = _join_coordinated(tree, _join_hyphenated(tree, start, stop))
        for index in modifiers:
            tree.link(index, head, _RELATIONS.get(tags[index], "dep"))
        if owner != NO_HEAD:
            tree.link(start - 1, owner, "case")
            tree.link(owner, head, "nmod:poss")
        start = stop + 1
    return head


def _join_hyphenated(tree: Tree, start: int, end: int) -> list[int]:
    """The phrase's words, with the last part of "dark-haired" standing for the whole."""
    units: list[int] = []
    for index in range(start, end):
        if tree.tags[index] == "HYPH" and units and index < end - 1:
            tree.link(index, index + 1, "punct")
            if "CC" not in (tree.tags[index - 1], tree.tags[index + 1]):
                tree.link(units.pop(), index + 1, _RELATIONS.get(tree.tags[index - 1], "dep"))
        else:
            units.append(index)
    return units


def _join_coordinated(tree: Tree, units: list[int]) -> list[int]:
    """The phrase's words, with the first of "red, white and blue" standing for all three."""
    last = max((n for n, index in enumerate(units[:-1]) if tree.tags[index] == "CC"), default=0)
    kept: list[int] = []
    joiner = NO_HEAD
    for position, index in enumerate(units):
        tag = tree.tags[index]
        if kept and (tag == "CC" or (tag == "," and position < last)):
            joiner = index
        elif joiner != NO_HEAD:
            tree.link(joiner, index, "cc" if tree.tags[joiner] == "CC" else "punct")
            tree.link(index, kept[-1], "conj")
            joiner = NO_HEAD
        else:
            kept.append(index)
    return kept

"""Which words of a text must go together, such as a verb and its object."""

from collections.abc import Iterator, Sequence
from itertools import pairwise
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from primprep.negatives.sentence import Phrase, Sentence

Link = tuple[str, *tuple[int, ...]]
"""A label, and then the words' positions."""

PREPOSITIONS = frozenset({"IN", "TO", "RP"})


def find_links(sentence: "Sentence") -> Iterator[tuple[Link, Sequence[int]]]:
    """Each link, with the words that cannot be changed without regard to it."""
    for modifier, noun in sorted(sentence.pairs):
        yield ("does" if modifier in sentence.verbs else "is", modifier, noun), (modifier, noun)
    for phrase in sentence.phrases:
        yield from _links_of_phrase(sentence, phrase)
    for verb in sentence.verbs:
        its_object = sentence.object_of(verb)
        after = _kind_of(sentence, its_object.head + 1 if its_object else verb + 1)
        yield (f"{'transitive' if its_object else 'intransitive'} {after}", verb), (verb,)


def _links_of_phrase(
    sentence: "Sentence", phrase: "Phrase"
) -> Iterator[tuple[Link, Sequence[int]]]:
    head, governor, preposition = phrase.head, phrase.governor, phrase.preposition
    opening = determiner(sentence.form(phrase.start), sentence.tag(phrase.start))
    yield (f"{opening} {sentence.tags[head]}", head), (head,)
    named = [*phrase.modifiers, *range(phrase.name, head)]
    for first, second in pairwise(named):
        if second < phrase.name and sentence.tags[first] != "CD":
            yield ("beside" if second == first + 1 else "and", first, second), (first, second)
    if sentence.tag(phrase.start - 1) in ("CC", ",") and phrase.start - 2 in sentence.phrase_at:
        yield ("and", phrase.start - 2, head), (phrase.start - 2, head)
    if preposition is None:
        if governor is not None:
            yield ("takes", governor, head), (governor, head)
        return
    yield ("before a", preposition, head), (preposition, head)
    if governor is None:
        return
    # After a noun, the phrase may well belong to an earlier word.
    is_tight = (
        governor in sentence.verbs
        or sentence.words[preposition] in ("of", "with")
        or sentence.contrasts.is_worn(sentence.words[head])
    )
    yield ("at", governor, preposition, head), (governor, head) if is_tight else (head,)
    yield ("followed by", governor, preposition), (governor, preposition)


def _kind_of(sentence: "Sentence", place: int) -> str:
    tag = sentence.tag(place)
    if tag in PREPOSITIONS or tag == "RB":
        return sentence.words[place]
    return "end" if tag in (".", ",", "CC") else tag[:2]


def determiner(form: str, tag: str) -> str:
    """The sort of a noun phrase's first word, which decides whether a mass noun can follow."""
    if form in ("a", "an", "another", "one", "each"):
        return "a"
    return {"DT": "the", "PRP$": "its"}.get(tag, "bare")

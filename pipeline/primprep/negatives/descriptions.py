"""What each attribute of a text is said of, and who wears that."""

from collections.abc import Iterator
from typing import NamedTuple

from primprep.negatives.sentence import Phrase, Sentence

_WEARING = ("in", "wear")
# If one is so to the other, the other is so to it.
_MUTUAL = frozenset(
    {"with", "next to", "beside", "near", "by", "alongside", "against", "of", "among", "to", "at"}
    | {"hug", "kiss", "embrace", "face", "meet", "greet", "fight", "wrestle", "pass", "play"}
)


class Description(NamedTuple):
    place: int
    """The attribute's position."""
    noun: str
    phrase: Phrase | None
    """It is None for the colour in "a man in red", whose noun is "clothes"."""
    subject: Phrase
    """Who wears the thing, or else the thing itself."""
    can_change: bool


def descriptions(sentence: Sentence) -> Iterator[Description]:
    for phrase in sentence.phrases:
        noun = sentence.words[phrase.head]
        wearer = _being_before(sentence, phrase.start) if sentence.contrasts.is_worn(noun) else None
        for place in phrase.modifiers:
            yield Description(place, noun, phrase, wearer or phrase, place in phrase.attributes)
    yield from worn_colours(sentence)


def worn_colours(sentence: Sentence) -> Iterator[Description]:
    """Such as "red" in "a man in red"."""
    words, contrasts = sentence.words, sentence.contrasts
    claimed = {place for place, _ in sentence.pairs} | sentence.phrase_at.keys()
    for place, word in enumerate(words):
        if contrasts.attributes.class_name(word) != "colours" or place in claimed:
            continue
        if (wearer := _being_before(sentence, place)) and words[wearer.head] in contrasts.people:
            can_change = (
                words[place - 1] in _WEARING
                and word in contrasts.attributes.insertable
                and _ends_the_colours(sentence, place)
            )
            yield Description(place, "clothes", None, wearer, can_change)


def verbs_of(sentence: Sentence, subject: Phrase) -> list[int]:
    """What it does, apart from wearing something."""
    return [
        verb
        for verb, noun in sorted(sentence.pairs)
        if noun == subject.head
        and verb in sentence.verbs
        and sentence.words[verb] not in ("wear", "dress")
    ]


def one_way_verbs(sentence: Sentence, first: Phrase, second: Phrase) -> list[int]:
    """What the first does before the second is named, unless the two stand in a mutual relation."""
    if not _MUTUAL.isdisjoint(sentence.words[first.head + 1 : second.start]):
        return []
    return [verb for verb in verbs_of(sentence, first) if first.head < verb < second.start]


def _being_before(sentence: Sentence, place: int) -> Phrase | None:
    earlier = (phrase for phrase in reversed(sentence.phrases) if phrase.head < place)
    is_being = sentence.contrasts.is_being
    return next((phrase for phrase in earlier if is_being(sentence.words[phrase.head])), None)


def _ends_the_colours(sentence: Sentence, place: int) -> bool:
    """Not so in "red and white" or "red-striped"."""
    after = sentence.tag(place + 1)
    if after in ("CC", ","):
        return sentence.tag(place + 2) == "DT"
    return after == "." or after.startswith(("IN", "VB", "TO"))

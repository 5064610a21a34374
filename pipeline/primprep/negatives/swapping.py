"""Swap two attributes, or two objects. The negative has the same words as the true text."""

from collections.abc import Iterator
from itertools import combinations, product

from primprep.negatives.edits import Edit, Proposal
from primprep.negatives.facts import Facts
from primprep.negatives.replacing import is_referred_to
from primprep.negatives.sentence import Phrase, Sentence
from primprep.negatives.usage import Usage


def swapped_attributes(sentence: Sentence, facts: Facts, usage: Usage) -> Iterator[Proposal]:
    words, attributes = sentence.words, sentence.contrasts.attributes
    for one, other in combinations(sentence.phrases, 2):
        for first, second in product(one.attributes, other.attributes):
            moves = (words[second], words[one.head]), (words[first], words[other.head])
            if (
                attributes.differ(words[first], words[second])
                and _are_alike(sentence, first, second)
                and all(sentence.contrasts.suits(*move) for move in moves)
                and all(_is_unsaid(*move, sentence, facts) for move in moves)
                and _fit_swapped(sentence, first, second, usage)
            ):
                edits = (
                    Edit(first, first + 1, words[second]),
                    Edit(second, second + 1, words[first]),
                )
                yield Proposal(edits, (first, second))


def _are_alike(sentence: Sentence, first: int, second: int) -> bool:
    """Whether each attribute rules the other out, or at least would be plain to see."""
    one, other = (
        sentence.contrasts.attributes.class_of[sentence.words[p]] for p in (first, second)
    )
    if "numbers" in (one.name, other.name):
        return one is other
    return one is other or one.evident or other.evident


def _is_unsaid(modifier: str, noun: str, sentence: Sentence, facts: Facts) -> bool:
    contrasts = sentence.contrasts
    similar = contrasts.attributes.similar(modifier) | contrasts.actions.similar(modifier)
    return similar.isdisjoint(facts.said_of(noun))


def swapped_objects(sentence: Sentence, facts: Facts, usage: Usage) -> Iterator[Proposal]:
    words, objects = sentence.words, sentence.contrasts.objects
    movable = [
        phrase
        for phrase in sentence.phrases
        if not phrase.is_idiom and not is_referred_to(sentence, phrase.head)
    ]
    for one, other in combinations(movable, 2):
        if (
            objects.differ(words[one.head], words[other.head])
            and _can_trade_number(sentence, one, other)
            and _fit_swapped(sentence, one.head, other.head, usage)
            and (
                _is_telling(sentence, one, other, facts) or _is_telling(sentence, other, one, facts)
            )
        ):
            edits = tuple(
                Edit(to.name, to.head + 1, " ".join(sentence.forms[of.name : of.head + 1]))
                for to, of in ((one, other), (other, one))
            )
            yield Proposal(edits, (one.head, other.head))


def _can_trade_number(sentence: Sentence, one: Phrase, other: Phrase) -> bool:
    return sentence.tags[one.head] == sentence.tags[other.head] in ("NN", "NNS")


def _is_telling(sentence: Sentence, phrase: Phrase, other: Phrase, facts: Facts) -> bool:
    """Whether the text says something of one noun that is unlikely to be true of the other.

    "A man sits by a woman" does not, and stays true when they are swapped.
    """
    words, contrasts, noun = sentence.words, sentence.contrasts, sentence.words[other.head]
    for place in phrase.attributes:
        its_class = contrasts.attributes.class_of[words[place]]
        if its_class.evident and _is_unsaid(words[place], noun, sentence, facts):
            return True
    if sentence.tag(other.start - 1) == "CC" and other.start - 2 == phrase.head:
        return False
    if sentence.tag(phrase.start - 1) == "CC" and phrase.start - 2 == other.head:
        return False
    for verb, subject in sentence.pairs:
        if subject == phrase.head and verb in sentence.verbs and sentence.object_of(verb):
            is_mutual = words[verb] in _MUTUAL
            if not is_mutual and _is_unsaid(words[verb], noun, sentence, facts):
                return True
    # "A man in a red coat"
    return noun in contrasts.people and any(
        each.governor == phrase.head and each.attributes and each is not other
        for each in sentence.phrases
        if contrasts.objects.class_name(words[each.head]) in ("garments", "accessories")
    )


_MUTUAL = frozenset({"hug", "kiss", "embrace", "face", "meet", "greet", "fight", "pass", "have"})


def _fit_swapped(sentence: Sentence, first: int, second: int, usage: Usage) -> bool:
    swapped = {first: sentence.words[second], second: sentence.words[first]}
    return all(
        usage.fitting([word], sentence.contexts(place, swapped)) for place, word in swapped.items()
    )

"""Swap two objects. The negative has the same words as the true text."""

from collections.abc import Iterator
from itertools import combinations

from primprep.negatives.adding import false_attributes
from primprep.negatives.descriptions import one_way_verbs
from primprep.negatives.edits import Edit, Proposal, article_for
from primprep.negatives.facts import Facts
from primprep.negatives.links import determiner
from primprep.negatives.replacing import is_movable
from primprep.negatives.sentence import Phrase, Sentence
from primprep.negatives.usage import Usage


def swapped_objects(sentence: Sentence, facts: Facts, usage: Usage) -> Iterator[Proposal]:
    words, objects = sentence.words, sentence.contrasts.objects
    movable = [phrase for phrase in sentence.phrases if is_movable(sentence, phrase)]
    for one, other in combinations(movable, 2):
        moves = (one, other), (other, one)
        if (
            objects.differ(words[one.head], words[other.head])
            and any(_is_telling(sentence, facts, *move) for move in moves)
            and (first := _moved(sentence, usage, one, other))
            and (second := _moved(sentence, usage, other, one))
        ):
            yield Proposal((first, second), (one.head, other.head))


def _moved(sentence: Sentence, usage: Usage, phrase: Phrase, to: Phrase) -> Edit | None:
    """Put one phrase's noun in the other's place, if it is plausible there."""
    words, contrasts = sentence.words, sentence.contrasts
    noun, old = words[phrase.head], words[to.head]
    contexts = sentence.contexts(to.head, {phrase.head: old})
    name = sentence.forms[phrase.name : phrase.head + 1]
    if old in contrasts.people and noun not in contrasts.people and to.modifiers:
        return None  # What describes a person is not said of an animal or a thing.
    if contrasts.is_worn(noun) and contrasts.is_worn(old):
        # Each keeps its number and article: "a red shirt and blue jeans", "red jeans and a ...".
        openings = {
            determiner(sentence.forms[p.start], sentence.tags[p.start]) for p in (phrase, to)
        }
        are_countable = contrasts.objects.general.isdisjoint((noun, old))  # Not "clothing"
        if (
            are_countable
            and openings <= {"a", "bare"}
            and usage.fitting([noun], _about(contexts, "is "))
        ):
            return _with_own_article(sentence, phrase, to)
    if noun in contrasts.people and old in contrasts.people and noun != "baby":
        contexts = _about(contexts, "is ", "at _ in ", "a NN", "bare NN")
    if not (sentence.can_describe(to, noun) and usage.fitting([noun], contexts)):
        return None
    if (tag := sentence.tags[to.head]) != sentence.tags[phrase.head]:
        name[-1] = usage.form(noun, tag) or ""
    return Edit(to.name, to.head + 1, " ".join(name)) if name[-1] else None


def _about(contexts: list[str], *labels: str) -> list[str]:
    return [context for context in contexts if context.startswith(labels)]


def _with_own_article(sentence: Sentence, phrase: Phrase, to: Phrase) -> Edit | None:
    name = " ".join(sentence.forms[phrase.name : phrase.head + 1])
    has_article, had_article = (sentence.forms[each.start] in ("a", "an") for each in (phrase, to))
    if sentence.tags[phrase.head] == "NN" and not has_article:  # "A red shirt and hat"
        has_article = had_article or sentence.tags[to.head] == "NNS"
    if "CD" in (sentence.tags[phrase.start], sentence.tags[to.start]):
        return None
    if has_article == had_article:
        return Edit(to.name, to.head + 1, name)
    tokens = sentence.tokens
    words = sentence.text[tokens[to.start + had_article].start : tokens[to.name].start] + name
    return Edit(to.start, to.head + 1, f"{article_for(words)} {words}" if has_article else words)


def _is_telling(sentence: Sentence, facts: Facts, phrase: Phrase, other: Phrase) -> bool:
    """Whether the text says something of one noun that is unlikely to be true of the other.

    "A man sits by a woman" does not, and stays true when they are swapped.
    """
    words, contrasts = sentence.words, sentence.contrasts
    are_beings = all(contrasts.is_being(words[each.head]) for each in (phrase, other))
    for place in phrase.attributes:
        word, class_name = words[place], contrasts.attributes.class_name
        has_rival = any(class_name(words[each]) == class_name(word) for each in other.attributes)
        if has_rival or (class_name(word) == "numbers" and are_beings):
            if _is_unsaid(sentence, facts, word, other):
                return True
        elif word in false_attributes(sentence, facts, other):
            return True
    if _is_dressed(sentence, phrase) and words[other.head] in contrasts.people:
        return True
    verbs = one_way_verbs(sentence, phrase, other)
    return any(_is_unsaid(sentence, facts, words[verb], other) for verb in verbs)


def _is_dressed(sentence: Sentence, phrase: Phrase) -> bool:
    """Such as "a man in a red coat"."""
    return any(
        each.attributes
        and sentence.contrasts.is_worn(sentence.words[each.head])
        and each.start - phrase.head == 2
        for each in sentence.phrases
    )


def _is_unsaid(sentence: Sentence, facts: Facts, modifier: str, phrase: Phrase) -> bool:
    contrasts = sentence.contrasts
    similar = contrasts.attributes.similar(modifier) | contrasts.actions.similar(modifier)
    return similar.isdisjoint(facts.said_of(sentence.words[phrase.head]))

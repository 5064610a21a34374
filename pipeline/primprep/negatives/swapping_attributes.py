"""Swap two attributes. The negative has the same words as the true text."""

from collections.abc import Iterator
from itertools import combinations, product

from primprep.negatives.adding import attribute_context, false_attributes
from primprep.negatives.descriptions import Description, descriptions, one_way_verbs, verbs_of
from primprep.negatives.edits import Edit, Proposal
from primprep.negatives.facts import Facts
from primprep.negatives.sentence import Sentence
from primprep.negatives.usage import Usage


def swapped_attributes(sentence: Sentence, facts: Facts, usage: Usage) -> Iterator[Proposal]:
    words = sentence.words
    changeable = [each for each in descriptions(sentence) if each.can_change]
    for one, other in combinations(sorted(changeable, key=lambda each: each.place), 2):
        swapped = {one.place: words[other.place], other.place: words[one.place]}
        moves = (one, other), (other, one)
        if (
            (one.phrase is None or one.phrase is not other.phrase)
            and sentence.contrasts.attributes.differ(words[one.place], words[other.place])
            and (sentence.tags[one.place] == "CD") == (sentence.tags[other.place] == "CD")
            and all(_can_move(sentence, *move) for move in moves)
            and any(_is_false(sentence, facts, *move) for move in moves)
            and all(
                usage.fitting([word], sentence.contexts(place, swapped))
                for place, word in swapped.items()
            )
        ):
            edits = tuple(Edit(place, place + 1, word) for place, word in swapped.items())
            yield Proposal(edits, (one.place, other.place))


def moved_attributes(sentence: Sentence, facts: Facts, usage: Usage) -> Iterator[Proposal]:
    """A swap with a noun that has no attribute: "a shirt and a red hat"."""
    described = [each for each in sentence.phrases if each.attributes == [each.name - 1] != [0]]
    for phrase, to in product(described, sentence.phrases):
        [place] = phrase.attributes
        word = sentence.words[place]
        if (
            phrase.modifiers == [place]
            and word in false_attributes(sentence, facts, to)
            and usage.fitting([word], [attribute_context(sentence, to)])
        ):
            edits = Edit(place, place + 1, ""), Edit(to.head, to.head, word)
            yield Proposal(edits, (place, to.head))


def _can_move(sentence: Sentence, source: Description, to: Description) -> bool:
    attribute, contrasts = sentence.words[source.place], sentence.contrasts
    if to.phrase is None:
        return contrasts.attributes.class_name(attribute) == "colours"
    others = (sentence.words[each] for each in to.phrase.modifiers if each != to.place)
    return attribute not in others and contrasts.suits(attribute, to.noun)


def _is_false(sentence: Sentence, facts: Facts, source: Description, to: Description) -> bool:
    """Whether one thing's attribute is untrue of the other, as far as all the texts show."""
    words, contrasts = sentence.words, sentence.contrasts
    attribute = words[source.place]
    new, old = (contrasts.attributes.class_of[words[each.place]] for each in (source, to))
    claims = facts.claims_like(attribute, to.noun, words[to.subject.head])
    if new is not old:  # It contradicts nothing, so it must at least be plain to see.
        return new.evident and not claims
    if source.noun != to.noun and contrasts.objects.general.isdisjoint((source.noun, to.noun)):
        # A jacket may be called a shirt, but not by a text that names both.
        claims = [claim for claim in claims if claim.noun != source.noun]
    if not claims:
        return True
    # Two things of one sort are told apart by what they do: "a black dog chases a white dog".
    verbs = {words[verb] for verb in one_way_verbs(sentence, to.subject, source.subject)}
    its_own = {words[verb] for verb in verbs_of(sentence, source.subject)}
    done = set[str]().union(*map(contrasts.actions.similar, its_own), *(c.verbs for c in claims))
    return bool(verbs) and verbs.isdisjoint(done)

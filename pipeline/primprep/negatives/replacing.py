"""Replace one attribute, object, action or relation."""

from collections.abc import Iterator, Set

from primprep.negatives.descriptions import worn_colours
from primprep.negatives.edits import Edit, Proposal
from primprep.negatives.facts import Facts
from primprep.negatives.sentence import Phrase, Sentence
from primprep.negatives.slots import Slot
from primprep.negatives.usage import Usage

# If other people say one word this often where someone said another, the two are near synonyms.
_INTERCHANGEABLE = 0.2
_MOTIONS = frozenset({"run", "walk", "jump", "leap", "climb", "crawl", "step", "go", "get", "move"})
_NEED_CONTACT = frozenset({"ride", "swim", "swing", "splash", "wade", "paddle", "float", "drive"})
_AT_REST = ("sit", "stand", "lie", "lay")
_VERB_TAGS = ("VB", "VBP", "VBZ", "VBG", "VBD")
_PRONOUNS = frozenset(
    {"he", "him", "his", "himself", "she", "her", "herself", "its", "itself", "another", "who"}
)


def attribute_slots(sentence: Sentence, facts: Facts, usage: Usage) -> Iterator[Slot]:
    contrasts = sentence.contrasts
    places = [
        place
        for phrase in sentence.phrases
        if not _is_many_coloured(sentence, phrase)
        for place in phrase.attributes
    ]
    places += [each.place for each in worn_colours(sentence) if each.can_change]
    for place in sorted({*places, *_predicates(sentence)}):
        words = contrasts.attributes.rivals(sentence.words[place]) - facts.attributes
        contexts = sentence.contexts(place)
        yield Slot("replace_attribute", place, place + 1, place, "JJ", words, contexts)


def _is_many_coloured(sentence: Sentence, phrase: Phrase) -> bool:
    """A "red and white" shirt may well have some blue too."""
    is_dyed = sentence.contrasts.is_dyed(sentence.words[phrase.head])
    return is_dyed and "CC" in sentence.tags[phrase.start : phrase.head]


def _predicates(sentence: Sentence) -> Iterator[int]:
    """Such as "red" in "the bus is red"."""
    contrasts = sentence.contrasts
    for place, noun in sentence.pairs:
        word = sentence.words[place]
        is_plain = sentence.words[place - 1] == "be" and sentence.tag(place + 1) == "."
        if (
            is_plain
            and word in contrasts.attributes
            and contrasts.suits(word, sentence.words[noun])
        ):
            yield place


def object_slots(sentence: Sentence, facts: Facts, usage: Usage) -> Iterator[Slot]:
    for phrase in sentence.phrases:
        head, word = phrase.head, sentence.words[phrase.head]
        if not is_movable(sentence, phrase):
            continue
        words = _distinct(sentence.contrasts.objects.rivals(word) - facts.objects, word, usage)
        if word in sentence.contrasts.paired:
            words &= sentence.contrasts.paired
        if words := {noun for noun in words if sentence.can_describe(phrase, noun)}:
            tag, contexts = sentence.tags[head], sentence.contexts(head)
            yield Slot("replace_object", phrase.name, head + 1, head, tag, words, contexts)


def is_movable(sentence: Sentence, phrase: Phrase) -> bool:
    """Whether another noun can take the place of this one."""
    return (
        not phrase.is_idiom
        and sentence.words[phrase.head] not in sentence.contrasts.vague
        and all(tag in ("NN", "NNS") for tag in sentence.tags[phrase.name : phrase.head + 1])
        and phrase.head - phrase.name < 2
        and not _is_referred_to(sentence, phrase.head)
    )


def _is_referred_to(sentence: Sentence, head: int) -> bool:
    """Whether a later word, such as "her" or "another", may have to agree with this noun."""
    is_being = sentence.contrasts.is_being(sentence.words[head])
    return is_being and not _PRONOUNS.isdisjoint(sentence.forms[head + 1 :])


def action_slots(sentence: Sentence, facts: Facts, usage: Usage) -> Iterator[Slot]:
    for verb in sentence.verbs:
        word, tag = sentence.words[verb], sentence.tags[verb]
        if word in _AT_REST and _is_said_of_a_thing(sentence, verb):
            continue
        is_bound = "HYPH" in map(sentence.tag, (verb - 1, verb + 1)) or any(
            map(sentence.ends_idiom, (verb, verb + 1))
        )
        if tag in _VERB_TAGS and word not in sentence.contrasts.vague and not is_bound:
            words = _distinct(sentence.contrasts.actions.rivals(word) - facts.actions, word, usage)
            yield Slot("replace_action", verb, verb + 1, verb, tag, words, sentence.contexts(verb))


def _is_said_of_a_thing(sentence: Sentence, verb: int) -> bool:
    """A vase that sits on a table also stands on it."""
    subjects = (sentence.words[noun] for modifier, noun in sentence.pairs if modifier == verb)
    return not all(map(sentence.contrasts.is_being, subjects))


def _distinct(words: Set[str], old: str, usage: Usage) -> set[str]:
    return {word for word in words if usage.unsaid_share(word, old) < _INTERCHANGEABLE}


def replaced_relations(sentence: Sentence, facts: Facts, usage: Usage) -> Iterator[Proposal]:
    contrasts = sentence.contrasts
    for phrase in sentence.phrases:
        if (place := phrase.preposition) is None or phrase.governor is None:
            continue
        if phrase.start == phrase.head or phrase.is_idiom:  # "In bed"
            continue
        if _is_demanded(sentence, sentence.words[place], sentence.words[phrase.governor]):
            continue
        old, noun = sentence.words[place], sentence.words[phrase.head]
        words = contrasts.relations.opposites(old, noun, contrasts.objects.class_name(noun))
        for said in facts.relations_to(noun) if words else ():
            words -= {said} if said == old else contrasts.relations.similar(said)
        for word, weight in sorted(usage.fitting(words, sentence.contexts(place)).items()):
            edit = Edit(place, sentence.preposition_ends[place], word)
            yield Proposal((edit,), (place,), weight)


def _is_demanded(sentence: Sentence, preposition: str, governor: str) -> bool:
    """Nobody drinks into a cup, swims next to a pond, or rides behind their own bicycle."""
    if preposition in ("into", "out of"):
        return governor not in _MOTIONS
    return preposition in ("on", "in", "through") and not _NEED_CONTACT.isdisjoint(sentence.words)

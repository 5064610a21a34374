"""Add an attribute or an object, and sometimes leave out something true to match the length."""

from collections.abc import Iterator

from primprep.negatives.edits import Edit, Proposal, article_for
from primprep.negatives.facts import Facts
from primprep.negatives.sentence import Phrase, Sentence
from primprep.negatives.slots import Slot
from primprep.negatives.usage import Usage, topic_of

# An attribute with no more than this share of its class, for a noun, is unlikely to be true.
_RARE = 0.15
# An object is too likely to be there if other texts name it this often, given a word of this one.
_LIKELY = 0.1
_NEED_A_PLACE = frozenset({"put", "place", "set", "lay", "take", "get", "make", "keep", "be"})


def added_attribute_slots(sentence: Sentence, facts: Facts, usage: Usage) -> Iterator[Slot]:
    contrasts = sentence.contrasts
    for phrase in sentence.phrases:
        noun, place = sentence.words[phrase.head], phrase.name
        is_bare = all(sentence.tags[each] == "CD" for each in phrase.modifiers)
        if noun in contrasts.objects and place and is_bare and not phrase.is_idiom:
            context = f"is _ {sentence.vague(noun)}"
            words = set(_false_attributes(sentence, noun, context, facts, usage))
            yield Slot("add_attribute", place, place, phrase.head, "JJ", words, [context])


def _false_attributes(
    sentence: Sentence, noun: str, context: str, facts: Facts, usage: Usage
) -> Iterator[str]:
    attributes, seen = sentence.contrasts.attributes, usage.seen(context)
    ruled_out = set[str]().union(
        *(
            attributes.rivals(said)
            for said in facts.said_of(noun)
            if said in attributes and sentence.contrasts.suits(said, noun)
        )
    )
    for its_class in attributes.classes.values():
        total = sum(seen.get(word, 0) for word in its_class.words)
        for word in its_class.insertable - facts.attributes if its_class.name != "numbers" else ():
            share = sum(seen.get(each, 0) for each in attributes.similar(word)) / max(total, 1)
            is_rare = its_class.evident and 0 < share <= _RARE
            if (word in ruled_out or is_rare) and sentence.contrasts.suits(word, noun):
                yield word


def added_objects(sentence: Sentence, facts: Facts, usage: Usage) -> Iterator[Proposal]:
    topics, absent = topic_of(sentence), sentence.contrasts.conspicuous - facts.objects
    for phrase in sentence.phrases:
        for joint, context in _joints(sentence, phrase):
            for word, weight in sorted(usage.fitting(absent, [context, "a NN _"]).items()):
                if all(usage.unsaid_share(word, topic) < _LIKELY for topic in topics):
                    place = phrase.head + 1
                    edit = Edit(place, place, f"{joint} {article_for(word)} {word}")
                    yield Proposal((edit,), (phrase.head,), weight * usage.affinity(word, topics))


def _joints(sentence: Sentence, phrase: Phrase) -> Iterator[tuple[str, str]]:
    """The words that can join another noun to this one, each with that noun's context."""
    noun, after = sentence.words[phrase.head], sentence.tag(phrase.head + 1)
    if phrase.is_idiom or not (after == "." or after.startswith("VB")):
        return
    its_class = sentence.contrasts.objects.class_name(noun)
    if its_class in ("people", "animals"):
        if "with" not in sentence.words[max(phrase.start - 1, 0) : phrase.start]:
            yield "with", f"at {sentence.vague(noun)} with _"
    elif phrase.governor is not None:  # A second subject would need a plural verb.
        yield "and", f"and {noun} _"
        is_a_place = its_class in ("terrain", "rooms")
        if after == "." and is_a_place and "with" not in sentence.words:
            yield "with", f"at {noun} with _"


def omissions(sentence: Sentence, target: int) -> list[Edit]:
    """What the text can lose and stay grammatical, apart from the phrase of `target`."""
    found = []
    for phrase in sentence.phrases:
        if phrase.head == target or phrase.is_idiom:
            continue
        described = [place for place in phrase.modifiers if sentence.tags[place] != "CD"]
        if described and described[0] and set(described) <= set(phrase.attributes):
            found.append(Edit(described[0], phrase.name, ""))
        if (place := phrase.preposition) is not None and _is_adjunct(sentence, phrase, place):
            found.append(Edit(place, phrase.head + 1, ""))
    return found


def _is_adjunct(sentence: Sentence, phrase: Phrase, preposition: int) -> bool:
    word, after = sentence.words[preposition], sentence.tag(phrase.head + 1)
    if phrase.governor not in sentence.phrase_at or word in ("of", "to", "as", "from"):
        return False
    if after == ".":
        verbs = [sentence.words[verb] for verb in sentence.verbs]
        return bool(verbs) and verbs[-1] not in _NEED_A_PLACE
    is_being = sentence.words[phrase.governor] in sentence.contrasts.people
    return is_being and word in ("in", "with") and after in ("VBZ", "VBP", "VBG")

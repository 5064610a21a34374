"""Add an attribute or an object, and sometimes leave out something true to match the length."""

from collections.abc import Iterator

from primprep.negatives.edits import Edit, Proposal, article_for
from primprep.negatives.facts import Facts
from primprep.negatives.sentence import Phrase, Sentence
from primprep.negatives.slots import Slot
from primprep.negatives.usage import Usage, topic_of

# A thing is seldom one of these colours when no text says so.
_BRIGHT = frozenset({"red", "yellow", "green", "pink", "purple"})
# Most made things have some part in one of these.
_TRIMS = frozenset({"black", "white", "gray", "grey"})
_AFTER_A_SUBJECT = ("VBZ", "VBP", "VBG")
# An object is too likely to be there if other texts name it this often, given a word of this one.
_LIKELY = 0.1
_NEED_A_PLACE = frozenset(
    {"put", "place", "set", "lay", "take", "get", "make", "keep", "be", "have"}
)


def added_attribute_slots(sentence: Sentence, facts: Facts, usage: Usage) -> Iterator[Slot]:
    for phrase in sentence.phrases:
        if words := false_attributes(sentence, facts, phrase) - facts.attributes:
            head = phrase.head
            contexts = [attribute_context(sentence, phrase)]
            yield Slot("add_attribute", head, head, head, "JJ", words, contexts)


def attribute_context(sentence: Sentence, phrase: Phrase) -> str:
    noun = sentence.words[phrase.head]
    return f"is _ {'dyed' if sentence.contrasts.is_dyed(noun) else sentence.vague(noun)}"


def false_attributes(sentence: Sentence, facts: Facts, phrase: Phrase) -> set[str]:
    """For a noun with no attribute: those that the other texts rule out, or that are unlikely."""
    contrasts, noun = sentence.contrasts, sentence.words[phrase.head]
    attributes = contrasts.attributes
    is_bare = all(sentence.tags[each] == "CD" for each in phrase.modifiers)
    is_plain = noun in contrasts.objects and noun not in contrasts.vague and not phrase.is_idiom
    is_countable = phrase.start < phrase.head or sentence.tags[phrase.head] == "NNS"
    follows_a_space = sentence.text[: sentence.tokens[phrase.head].start][-1:].isspace()
    has_room = phrase.name == phrase.head > 0 and follows_a_space
    if not (is_bare and is_plain and is_countable and has_room):
        return set()
    said = facts.said_of(noun)
    false = set(
        _BRIGHT if contrasts.is_dyed(noun) and noun not in contrasts.objects.general else ()
    )
    for word in said:
        if attributes.class_name(word) not in (None, "numbers") and contrasts.suits(word, noun):
            false |= attributes.rivals(word)
    if contrasts.is_dyed(noun):
        false -= _TRIMS
    return {
        word
        for word in false.difference(*map(attributes.similar, said))
        if contrasts.suits(word, noun) and f"{word} {noun}" not in contrasts.idioms
    }


def added_objects(sentence: Sentence, facts: Facts, usage: Usage) -> Iterator[Proposal]:
    topics, objects = topic_of(sentence), sentence.contrasts.objects
    unsaid = sentence.contrasts.conspicuous - facts.objects
    absent = [word for word in unsaid if objects.class_name(word) not in facts.unnamed_classes]
    for phrase in sentence.phrases:
        for joint, contexts in _joints(sentence, phrase):
            for word, weight in sorted(usage.fitting(absent, contexts).items()):
                affinity = usage.affinity(word, topics)
                if affinity >= 1 and usage.unsaid_share(word, *topics) < _LIKELY:
                    place = phrase.head + 1
                    edit = Edit(place, place, f"{joint} {article_for(word)} {word}")
                    yield Proposal((edit,), (phrase.head,), weight * affinity)


def _joints(sentence: Sentence, phrase: Phrase) -> Iterator[tuple[str, list[str]]]:
    """The word that can join another noun to this one, and that noun's contexts."""
    words, after = sentence.words, sentence.tag(phrase.head + 1)
    noun, subject = words[phrase.head], sentence.vague(words[sentence.phrases[0].head])
    if phrase.is_idiom or not (after == "." or after in _AFTER_A_SUBJECT):
        return
    its_class = sentence.contrasts.objects.class_name(noun)
    joint = "" if phrase.preposition is None else words[phrase.preposition]
    if sentence.contrasts.is_being(noun):
        if "with" not in words and sentence.tags[phrase.head] == "NN" and joint != "of":
            yield "with", [f"at {sentence.vague(noun)} with _"]
    elif its_class in ("terrain", "rooms"):
        if "with" not in words and after == ".":
            yield "with", [f"at {subject} with _", f"at {noun} with _"]
    elif its_class and phrase.governor is not None:  # A second subject would need a plural verb.
        governor = sentence.vague(words[phrase.governor])
        context = f"at {governor} {joint} _" if joint else f"takes {governor} _"
        yield "and", [f"and {noun} _", context]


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
    if phrase.name < phrase.head and sentence.tags[phrase.head] == "NNS":
        return False  # The last word of "in the tube watches" may be a verb.
    if after == ".":
        verbs = [sentence.words[verb] for verb in sentence.verbs]
        return bool(verbs) and verbs[-1] not in _NEED_A_PLACE
    is_being = sentence.words[phrase.governor] in sentence.contrasts.people
    return is_being and word in ("in", "with") and after in _AFTER_A_SUBJECT

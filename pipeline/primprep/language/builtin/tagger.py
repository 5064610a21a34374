"""Choose each word's Penn and universal tags from its context, from left to right."""

from collections.abc import Sequence

from primprep.language.builtin import verbs
from primprep.language.builtin.context import EDGE, Context
from primprep.language.builtin.lexicon import Word
from primprep.language.builtin.predicates import predicate_tags
from primprep.language.builtin.tags import (
    ADJECTIVES,
    BEFORE_NOUN,
    NOUNS,
    OBJECT_STARTS,
    UNIVERSAL,
)
from primprep.language.builtin.words import (
    ATTRIBUTIVES,
    BE,
    COLOURS,
    INDEFINITE_PRONOUNS,
    PARTICLES,
    POSTPOSITIVES,
    SUBORDINATORS,
    TAKE_INFINITIVE,
)

_LOOKAHEAD = 12
# The words that a rule below names. Any other word with one reading skips the rules.
_READ_IN_CONTEXT = (
    {"to", "that", "'s", "'", "her", "there", "can", "next", "close"} | PARTICLES | ATTRIBUTIVES
)
_AUXILIARIES = frozenset({"be", "have", "do"})
_UNIVERSAL_BY_LEMMA = (
    {"not": "PART"}
    | dict.fromkeys(INDEFINITE_PRONOUNS, "PRON")
    | dict.fromkeys(SUBORDINATORS, "SCONJ")
)


def penn_tags(words: Sequence[Word]) -> list[str]:
    padded = [*words, EDGE, EDGE]
    past = Context()
    tags: list[str] = []
    foreseen: list[str] = []  # the tags of the rest of a predicate
    for position, word in enumerate(words, start=1):
        if foreseen:
            tag = foreseen.pop(0)
        elif word.has_one_reading and word.form not in _READ_IN_CONTEXT:
            tag = word.usual
        else:
            choose = _content_word if word.is_open else _function_word
            tag = choose(past, word, padded[position : position + _LOOKAHEAD])
        tags.append(tag)
        is_be = word.form in BE or (word.form == "'s" and tag == "VBZ")
        if is_be and past.has_subject and past.tag != "EX":
            foreseen = predicate_tags(padded[position : position + _LOOKAHEAD])
        past.advance(word, tag)
    return tags


def universal_tags(lemmas: Sequence[str], tags: Sequence[str]) -> list[str]:
    universal = list(map(_UNIVERSAL_BY_LEMMA.get, lemmas, map(UNIVERSAL.__getitem__, tags)))
    if not _AUXILIARIES.isdisjoint(lemmas):
        for index, lemma in enumerate(lemmas):
            if lemma in _AUXILIARIES and _is_auxiliary(lemma, tags, index):
                universal[index] = "AUX"
    return universal


def _is_auxiliary(lemma: str, tags: Sequence[str], index: int) -> bool:
    later = tags[index + 1 : index + _LOOKAHEAD]
    if lemma == "be":  # UD makes it a full verb only in "there is".
        return "EX" not in tags[max(index - 1, 0) : index + 2]
    if lemma == "do":  # Its verb may follow the subject: "does the cube shine?"
        return next((tag for tag in later if tag == "TO" or tag.startswith("VB")), "") == "VB"
    return next((tag for tag in later if tag != "RB"), "") == "VBN"


def _function_word(past: Context, word: Word, ahead: Sequence[Word]) -> str:
    after = ahead[0]
    match word.form:
        case "to":
            return "TO" if _starts_infinitive(past, ahead) else "IN"
        case "that" if past.tag not in NOUNS and past.tag != ",":
            return "IN" if after.usual in OBJECT_STARTS else "DT"
        case "'s" if past.tag in ("EX", "PRP", "WP", "WDT", "DT") or after.usual == "DT":
            return "PRP$" if past.word.form == "it" and after.usual in NOUNS else "VBZ"
        case "'" if past.tag == "NNS":
            return "POS"
        case "her" if not after.is_open:
            return "PRP"
        case "there" if not (after.form in BE or after.form == "'s" or past.word.form in BE):
            return "RB"
        case form if form in PARTICLES and past.tag.startswith("VB"):
            return "IN" if after.usual in OBJECT_STARTS else "RP"
    return word.usual


def _starts_infinitive(past: Context, ahead: Sequence[Word]) -> bool:
    word, after = ahead[:2]
    if word.verb != "VB":
        return word.form == "be"
    if past.word.form in ("next", "close"):
        return False
    expected = past.word.form in TAKE_INFINITIVE
    return expected or word.usual.startswith("VB") or after.usual in OBJECT_STARTS


def _content_word(past: Context, word: Word, ahead: Sequence[Word]) -> str:
    after = ahead[0]
    if word.verb == "VB" and past.tag in ("TO", "MD"):
        return "VB"
    if word.form == "can" and _is_modal(past, after):
        return "MD"
    if _is_adverb(past, word, after):
        return "RB"
    if not word.verb:
        verb = ""
    elif past.tag in ADJECTIVES or past.tag == "CD":
        verb = verbs.after_modifier(past, word, ahead)
    elif past.tag in BEFORE_NOUN:
        verb = ""
    elif past.tag in NOUNS or past.tag in ("PRP", "WP", "WDT"):
        verb = verbs.after_noun(past, word, ahead)
    else:
        verb = verbs.elsewhere(past, word, ahead)
    return verb or _in_noun_phrase(past, word, ahead)


def _is_modal(past: Context, after: Word) -> bool:
    """Tell "you can see" and "can the dog swim?" from "a trash can"."""
    if past.tag == ".":
        return after.usual in OBJECT_STARTS
    return past.tag not in BEFORE_NOUN and (after.usual == "VB" or after.form in ("not", "have"))


def _is_adverb(past: Context, word: Word, after: Word) -> bool:
    if word.form in ("next", "close") and after.form in ("to", "by", "together"):
        return True
    if word.form in ("more", "most", "less", "least") and past.determined and after.usual == "JJ":
        return True  # a more modern kitchen
    if word.usual.startswith("RB"):  # "very" in "a very big dog", but not "back" in "the back"
        in_phrase = past.tag in BEFORE_NOUN or past.tag == "IN"
        return (
            not in_phrase
            or not (word.noun or word.adjective)
            or (after.usual in ADJECTIVES and not word.noun)
        )
    if word.adverb and word.usual == "JJ" and word.form not in POSTPOSITIVES:  # flying high
        follows = past.tag in NOUNS or (past.tag.startswith("VB") and past.word.form not in BE)
        return follows and after.usual == "IN" and after.form != "of"
    return False


def _in_noun_phrase(past: Context, word: Word, ahead: Sequence[Word]) -> str:
    """The tag of a word that is a noun, or one of a noun's modifiers."""
    modifies = ahead[0].continues_phrase
    if word.usual in ADJECTIVES:
        return word.usual if modifies or _stays_adjective(past, word, ahead) else word.noun
    if word.form in ATTRIBUTIVES and modifies and past.tag not in NOUNS:
        return "JJ"
    if word.usual in NOUNS:
        return word.usual
    if modifies and word.verb == "VBG":
        return word.noun or "VBG"
    if modifies and (word.adjective or word.verb in ("VBN", "VBD")):
        return word.adjective or "VBN"
    if word.verb == "VBG" and past.tag in BEFORE_NOUN and past.tag != "HYPH":
        return "NN"
    return word.noun or word.adjective or word.verb or word.usual


def _stays_adjective(past: Context, word: Word, ahead: Sequence[Word]) -> bool:
    """Whether a word like "orange" or "top" is an adjective, with no noun straight after it."""
    after, second = ahead[:2]
    if not word.noun or word.form in POSTPOSITIVES:
        return True
    if past.tag in NOUNS:  # a tank top
        return word.form in COLOURS and after.usual in ("CC", ",")
    if after.usual in ("CC", ","):  # an orange and white cat
        if second.usual in ADJECTIVES or second.form in ATTRIBUTIVES or second.usual == "CC":
            return True
        if word.form in COLOURS and second.is_open:
            return True
    if after.usual in ("VBN", "VBG") and second.continues_phrase and not word.animate:
        return True  # an orange striped cat
    if word.form in COLOURS and not past.determined:  # dressed in orange
        return True
    if past.tag in BEFORE_NOUN:  # "two brown bears", but "an orange sits"
        return after.noun == "NNS" and not past.singular
    return past.tag != "IN"

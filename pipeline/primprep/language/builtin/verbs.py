"""Decide whether a word that can be a verb is one in its context.

Each public function returns the verb's Penn tag, or "" if the word is not a verb there.
"""

from collections.abc import Sequence
from itertools import takewhile

from primprep.language.builtin.context import Context
from primprep.language.builtin.lexicon import Word
from primprep.language.builtin.tags import ADJECTIVES, FINITE, NOUNS, OBJECT_STARTS
from primprep.language.builtin.words import (
    BE,
    COLLECTIVES,
    COLOURS,
    PARTICLES,
    SUBJECT_PRONOUNS,
    SUBORDINATORS,
    UNCHANGED_PARTICIPLES,
)

_PRONOUNS = ("PRP", "WP", "WDT")
_CLAUSE_OPENERS = SUBORDINATORS | SUBJECT_PRONOUNS


def after_noun(past: Context, word: Word, ahead: Sequence[Word]) -> str:
    """A word that follows a noun is either that noun's verb or part of a compound noun."""
    takes_object = ahead[0].usual in OBJECT_STARTS
    if word.form in UNCHANGED_PARTICIPLES and ahead[0].usual == "IN" and ahead[0].form != "of":
        return "VBP" if past.word.animate and not past.has_finite_verb else "VBN"
    match word.verb:
        case "VBG" if word.usual not in NOUNS or takes_object or past.word.animate:
            return "VBG"
        case "VBN" | "VBD" if word.usual not in NOUNS:
            active = takes_object or past.tag in _PRONOUNS or word.verb == "VBD"
            active = active or _is_late_past_tense(past, word, ahead)
            return "VBD" if active and not past.has_finite_verb else "VBN"
        case "VBZ" if _is_singular_verb(past, word, ahead):
            return "VBZ"
        case "VB" if past.awaits_infinitive and word.usual in ("VB", "VBP"):
            return "VB"
        case "VB" if _is_base_verb(past, word, ahead):
            return "VBP"
    return ""


def _is_late_past_tense(past: Context, word: Word, ahead: Sequence[Word]) -> bool:
    """Tell "the truck with workers turned" from "a man with his arms crossed".

    A caption with no finite verb seldom starts with "the".
    """
    after = ahead[0]
    if past.in_subject or past.possessed or word.usual in ADJECTIVES:
        return False
    if after.form == "by" or after.usual in NOUNS:  # a horse pulled carriage
        return False
    rest = takewhile(lambda later: later.usual != ".", ahead)
    if any(later.usual in ("VBZ", "VBP", "VB") or later.form in BE for later in rest):
        return False
    if past.definite_subject:
        return word.usual == "VBD" or after.usual in (".", "RB")
    if word.usual != "VBD" or past.last_verb:
        return False
    if past.preposition == "with":
        return past.animate_subject and past.word.animate
    return past.preposition not in ("", "of")


def _is_singular_verb(past: Context, word: Word, ahead: Sequence[Word]) -> bool:
    """Tell "a man rides" from "the park rides"."""
    after = ahead[0]
    if not word.noun or after.usual in OBJECT_STARTS or past.tag in _PRONOUNS:
        return True
    if after.usual in FINITE or after.form == "of":
        return False
    if past.singular and past.word.form not in COLLECTIVES:  # "A" cannot take a plural noun.
        unlikely = past.has_finite_verb or (after.usual == "." and not past.animate_subject)
        return not (unlikely and word.usual == "NNS")
    if past.has_finite_verb or word.animate or _finite_verb_follows(ahead):
        return False
    if past.tag == "NN" and not past.word.animate and past.preposition not in ("", "of"):
        # "on train tracks": a singular noun with no determiner seldom ends a phrase.
        return past.animate_subject and not past.plural_subject and after.usual != "."
    if word.usual == "VBZ":
        return not past.plural_subject or (past.in_subject and after.usual != ".")
    if past.plural_subject or not past.animate_subject:
        return False
    closes_phrase = past.word.animate or past.tag != "NN" or after.form in PARTICLES
    return closes_phrase and after.usual != "."


def _is_base_verb(past: Context, word: Word, ahead: Sequence[Word]) -> bool:
    """Tell "two men ride" from "a park ride". Captions often drop the -s: "person open a door"."""
    after = ahead[0]
    takes_object = after.usual in OBJECT_STARTS
    if word.usual in ADJECTIVES:
        return takes_object and not past.has_finite_verb
    if past.tag in _PRONOUNS:
        return word.usual != "NN" or past.word.form not in ("what", "which")
    if past.has_finite_verb or word.animate:
        return False
    if not word.noun:
        return True
    if after.usual in FINITE or after.form == "of" or _finite_verb_follows(ahead):
        return False
    usually_verb = word.usual != "NN"
    if past.tag == "NNS":
        return past.word.animate or usually_verb or takes_object or after.usual == "IN"
    if past.word.animate:
        return takes_object or ((past.plural_subject or usually_verb) and after.usual != ".")
    if takes_object:
        return past.plural_subject or past.animate_subject
    awaited = past.plural_subject and past.animate_subject and past.last_verb != "VBG"
    return awaited and usually_verb and after.usual not in (".", "VBG")


def _finite_verb_follows(ahead: Sequence[Word]) -> bool:
    """Whether a later word of this clause can only be its finite verb."""
    for word in ahead:
        if word.usual in (".", ",", "CC", "WP", "WDT", "WRB") or word.form in _CLAUSE_OPENERS:
            break
        if word.usual in ("VBZ", "VBP") and not word.noun:
            return True
    return False


def after_modifier(past: Context, word: Word, ahead: Sequence[Word]) -> str:
    """A verb follows an adjective or a number only if it has no noun: "a man in red rides"."""
    after = ahead[0]
    if word.verb == "VBG":
        nounless = not past.determined or past.word.form in COLOURS
        is_verb = (
            word.usual == "VBG" and nounless and (after.usual == "JJ" or not after.continues_phrase)
        )
        return "VBG" if is_verb or after.usual in OBJECT_STARTS else ""
    if word.verb not in ("VB", "VBZ") or not past.has_subject or past.has_finite_verb:
        return ""
    bare_colour = past.word.form in COLOURS and not past.determined and past.animate_subject
    if word.usual.startswith("VB") and (not word.noun or (bare_colour and not word.animate)):
        return "VBZ" if word.verb == "VBZ" else "VBP"
    return after_noun(past, word, ahead) if bare_colour and after.usual == "DT" else ""


def elsewhere(past: Context, word: Word, ahead: Sequence[Word]) -> str:
    """At the start, or after a verb, a preposition, a conjunction or a comma."""
    after = ahead[0]
    takes_object = after.usual in OBJECT_STARTS
    after_be = past.word.form in BE or past.word.form == "'s"
    coordinated = past.tag in ("CC", ",")
    match word.verb:
        case "VBG" if after_be or takes_object or past.word.form in SUBORDINATORS:
            return "VBG"
        case "VBG" if word.usual == "VBG":
            return "" if after.continues_phrase and past.tag in ("IN", ".") else "VBG"
        case "VBN" | "VBD" if word.usual not in NOUNS and (after_be or not after.continues_phrase):
            return "" if word.usual in ADJECTIVES and after.usual != "IN" else "VBN"
        case "VBZ" if past.tag != "IN" and not after_be:
            awaited = past.has_subject and not (past.has_finite_verb or past.plural_subject)
            if takes_object or not word.noun:
                return "VBZ"
            if coordinated and (past.last_verb == "VBZ" or (awaited and past.tag == ",")):
                return "VBZ" if word.usual == "VBZ" or after.form in PARTICLES else ""
            if awaited and word.usual == "VBZ" and past.animate_subject and after.usual == "IN":
                return "VBZ"  # a man smiling looks at a dog
        case "VB" if past.tag != "IN" and not after_be and word.usual not in ADJECTIVES:
            parallel = coordinated and past.last_verb in ("VB", "VBP") and word.usual != "NN"
            if takes_object or not word.noun or parallel:
                return "VB" if past.last_verb == "VB" or not past.has_subject else "VBP"
    return ""

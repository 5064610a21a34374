"""Penn and universal tags, chosen left to right from what the sentence so far expects."""

from collections.abc import Sequence

from primprep.language.builtin.lexicon import Word
from primprep.language.builtin.tags import ADJECTIVES, DETERMINERS, FINITE, NOUNS, UNIVERSAL
from primprep.language.builtin.words import (
    BE,
    COLLECTIVES,
    COLOURS,
    INDEFINITE_PRONOUNS,
    PARTICLES,
    SINGULAR_DETERMINERS,
    SUBORDINATORS,
)

_END = Word("", ".")
_OBJECT_STARTS = DETERMINERS | {"PRP", "CD"}
_BEFORE_NOUN = DETERMINERS | ADJECTIVES | {"CD", "POS", "HYPH"}


def tag(words: Sequence[Word]) -> list[str]:
    """The Penn tag of each word."""
    return _Tagger(words).run()


def universal_tags(lemmas: Sequence[str], tags: Sequence[str]) -> list[str]:
    universal = [UNIVERSAL[penn] for penn in tags]
    for index, lemma in enumerate(lemmas):
        if lemma == "be" and "EX" not in tags[max(index - 1, 0) : index + 2]:
            universal[index] = "AUX"
        elif lemma in ("have", "do") and _is_auxiliary(lemma, tags[index + 1 :]):
            universal[index] = "AUX"
        elif lemma in INDEFINITE_PRONOUNS:
            universal[index] = "PRON"
        elif lemma in SUBORDINATORS:
            universal[index] = "SCONJ"
        elif lemma == "not":
            universal[index] = "PART"
    return universal


def _is_auxiliary(lemma: str, later_tags: Sequence[str]) -> bool:
    if lemma == "do":  # Its verb may follow the subject: "does the cube shine?"
        return next((penn for penn in later_tags if penn == "TO" or penn[:2] == "VB"), "") == "VB"
    return next((penn for penn in later_tags if penn != "RB"), "") == "VBN"


class _Tagger:
    def __init__(self, words: Sequence[Word]) -> None:
        self.words = [*words, _END, _END]
        self.index = 0
        self.before, self.before_tag = _END, "."  # the last word other than an adverb
        self.singular = False  # the current noun phrase began with "a" or the like
        self.last_verb = ""
        self.start_clause()

    def start_clause(self) -> None:
        self.has_finite_verb = False
        self.has_verb = False
        self.subject: Word | None = None
        self.plural_subject = False
        self.awaits_infinitive = False

    def run(self) -> list[str]:
        tags = []
        for self.index, word in enumerate(self.words[:-2]):
            after = self.words[self.index + 1]
            chosen = (self.content_word if word.is_open else self.function_word)(word, after)
            tags.append(chosen)
            if chosen != "RB":
                self.remember(word, chosen)
        return tags

    def remember(self, word: Word, chosen: str) -> None:
        if chosen in NOUNS or chosen == "PRP":
            if not self.has_verb:
                self.subject = self.subject or word
                self.plural_subject |= chosen == "NNS" or word.form in COLLECTIVES
        elif chosen in DETERMINERS or chosen == "CD":
            self.singular = word.form in SINGULAR_DETERMINERS
            self.plural_subject |= chosen == "CD" and not (self.singular or self.subject)
        elif chosen.startswith("VB") or chosen == "MD":
            if self.before_tag not in _BEFORE_NOUN:
                self.singular = False
                self.has_verb = True
                self.has_finite_verb |= chosen in FINITE
                self.last_verb = chosen
                self.awaits_infinitive = chosen == "MD" or word.form in ("do", "does", "did")
        elif chosen in (".", ":", "WP", "WDT", "WRB") or word.form in SUBORDINATORS:
            self.singular = False
            self.start_clause()
        elif chosen == "CC" and self.before_tag not in ADJECTIVES:
            self.singular = False
            self.plural_subject |= not self.has_verb
        elif chosen in ("IN", "POS"):
            self.singular = False
        self.before, self.before_tag = word, chosen

    def function_word(self, word: Word, after: Word) -> str:
        match word.form:
            case "to":
                return "TO" if self.is_infinitive(after) else "IN"
            case "that" if self.before_tag not in NOUNS and self.before_tag != ",":
                return "IN" if after.usual in _OBJECT_STARTS else "DT"
            case "'s" if self.before_tag in ("EX", "WP", "WDT", "DT") or after.usual == "DT":
                return "VBZ"
            case "'s" if self.before_tag == "PRP":
                return "PRP$" if after.usual in NOUNS else "VBZ"
            case "'" if self.before_tag == "NNS":
                return "POS"
            case "her" if not after.is_open:
                return "PRP"
            case "there" if not (after.form in BE or after.form == "'s" or self.before.form in BE):
                return "RB"
            case form if form in PARTICLES and self.before_tag.startswith("VB"):
                return "IN" if after.usual in _OBJECT_STARTS else "RP"
        return word.usual

    def is_infinitive(self, word: Word) -> bool:
        """Whether the word after "to" is a verb."""
        if word.form == "be":
            return True
        if word.verb != "VB" or self.before.form in ("next", "close"):
            return False
        return word.usual.startswith("VB") or self.words[self.index + 2].usual in _OBJECT_STARTS

    def content_word(self, word: Word, after: Word) -> str:
        before = self.before_tag
        if word.verb == "VB" and before in ("TO", "MD"):
            return "VB"
        if word.form in ("next", "close") and after.form in ("to", "by", "together"):
            return "RB"
        if before in _BEFORE_NOUN and not self.stands_alone(word, after):
            return self.in_noun_phrase(word, after)
        if word.usual.startswith("RB") and not (word.noun and before == "IN"):
            return "RB"
        if before in NOUNS or before in ("PRP", "WP", "WDT") or before in _BEFORE_NOUN:
            return self.verb_after_noun(word, after) or self.in_noun_phrase(word, after)
        return self.verb_elsewhere(word, after) or self.in_noun_phrase(word, after)

    def stands_alone(self, word: Word, after: Word) -> bool:
        """Whether the modifier before this word has no noun: "a man in red | rides a bike"."""
        if self.before_tag in DETERMINERS or self.before_tag in ("POS", "HYPH"):
            return False
        if word.verb not in ("VBG", "VBZ") and word.usual not in ("VB", "VBP"):
            return False
        return after.usual in _OBJECT_STARTS or (
            word.usual in ("VBG", "VBZ") and not self.continues_phrase(after) and not word.noun
        )

    def continues_phrase(self, word: Word) -> bool:
        """Whether a modifier can stand before this word."""
        if word.usual in NOUNS or word.usual in ADJECTIVES:
            return word.form not in ("next", "full")
        return word.usual == "HYPH" or (bool(word.noun) and word.usual in ("VB", "VBP"))

    def in_noun_phrase(self, word: Word, after: Word) -> str:
        """A noun or one of its modifiers."""
        if word.usual in NOUNS:
            return word.usual
        modifies = self.continues_phrase(after)
        if word.usual in ADJECTIVES:
            is_head = self.before_tag in _BEFORE_NOUN or self.before_tag in NOUNS
            if modifies or not word.noun or not is_head:
                return word.usual
            second = self.words[self.index + 2]
            if after.usual in ("CC", ",") and (second.usual in ADJECTIVES or word.form in COLOURS):
                return word.usual
            if after.usual in ("VBN", "VBG", "VBZ") and not word.animate:
                return word.usual
            return word.noun
        if word.verb == "VBN" and modifies:
            return "JJ" if word.adjective else "VBN"
        if word.verb == "VBG" and modifies:
            return word.noun or "VBG"
        if word.adjective and modifies:
            return word.adjective
        return word.noun or word.adjective or word.verb or word.usual

    def verb_after_noun(self, word: Word, after: Word) -> str:
        """The word's tag if it is a verb here, and "" if it lengthens the noun phrase."""
        takes_object = after.usual in _OBJECT_STARTS
        has_actor = self.before.animate or self.before_tag in ("PRP", "WP", "WDT")
        match word.verb:
            case "VBG":
                if word.usual == "VBG" or takes_object or has_actor or self.before_tag == "NNS":
                    return "VBG"
            case "VBN" if word.usual not in NOUNS:
                active = takes_object or self.before_tag in ("PRP", "WP", "WDT")
                return "VBD" if active and not self.has_finite_verb else "VBN"
            case "VBZ" if self.is_singular_verb(word, after, has_actor):
                return "VBZ"
            case "VB" if self.awaits_infinitive and word.usual.startswith("VB"):
                return "VB"
            case "VB" if self.is_plural_verb(word, after, has_actor):
                return "VBP"
        return ""

    def is_singular_verb(self, word: Word, after: Word, has_actor: bool) -> bool:
        """ "A man rides", but not "the park rides"."""
        if not word.noun or after.usual in _OBJECT_STARTS or self.before_tag in ("WP", "WDT"):
            return True
        if after.usual in FINITE or after.form == "of" or self.before.form in COLOURS:
            return False
        if self.singular and self.before.form not in COLLECTIVES:
            return self.before_tag in NOUNS and not (self.has_finite_verb and word.usual == "NNS")
        if self.has_finite_verb or self.finite_verb_follows():
            return False
        if word.usual == "VBZ" or (has_actor and self.before_tag != "NNS" and not self.has_verb):
            return not (self.plural_subject and self.before_tag == "NN" and after.usual == ".")
        return False

    def is_plural_verb(self, word: Word, after: Word, has_actor: bool) -> bool:
        """ "Two men ride", but not "a park ride"."""
        if self.before_tag in ("PRP", "WP", "WDT"):
            return word.usual not in ADJECTIVES
        if self.has_finite_verb or word.usual in ADJECTIVES or word.animate:
            return False
        if not word.noun:
            return True
        if after.usual in FINITE or after.form == "of" or self.finite_verb_follows():
            return False
        if self.before_tag == "NNS":
            return has_actor or word.usual != "NN" or after.usual in _OBJECT_STARTS | {"IN"}
        if after.usual in _OBJECT_STARTS:
            return self.plural_subject or has_actor
        return self.plural_subject and (word.usual != "NN" or has_actor) and after.usual != "."

    def finite_verb_follows(self) -> bool:
        """Whether a later word of this clause can only be its finite verb."""
        for word in self.words[self.index + 1 :]:
            if word.usual in (".", ",", "CC", "WP", "WDT", "WRB") or word.form in SUBORDINATORS:
                break
            if word.usual in ("VBZ", "VBP") and not word.noun:
                return True
        return False

    def verb_elsewhere(self, word: Word, after: Word) -> str:
        """The word's tag if it is a verb, where neither a noun nor a modifier precedes it."""
        before = self.before_tag
        takes_object = after.usual in _OBJECT_STARTS
        after_be = self.before.form in BE or self.before.form == "'s"
        match word.verb:
            case "VBG":
                if after_be or takes_object or self.before.form in SUBORDINATORS:
                    return "VBG"
                compound = self.continues_phrase(after) and before in ("IN", ".")
                return "VBG" if word.usual == "VBG" and not compound else ""
            case "VBN" if word.usual not in NOUNS:
                if after_be or not self.continues_phrase(after):
                    return "" if word.usual in ADJECTIVES and after.usual != "IN" else "VBN"
            case "VBZ" if before != "IN" and not after_be:
                parallel = before in ("CC", ",") and self.last_verb == "VBZ"
                if takes_object or not word.noun:
                    return "VBZ"
                if word.usual == "VBZ" and (parallel or not self.has_finite_verb) and self.subject:
                    return "VBZ"
            case "VB" if before != "IN" and not after_be and word.usual not in ADJECTIVES:
                parallel = before in ("CC", ",") and self.last_verb in ("VB", "VBP")
                if takes_object or not word.noun or (parallel and word.usual != "NN"):
                    return "VB" if self.last_verb == "VB" or not self.subject else "VBP"
        return ""

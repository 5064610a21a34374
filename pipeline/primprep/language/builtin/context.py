"""What the tagger remembers of the sentence so far."""

from primprep.language.builtin.lexicon import Word
from primprep.language.builtin.tags import (
    ADJECTIVES,
    BEFORE_NOUN,
    CLAUSE_BREAKS,
    DETERMINERS,
    FINITE,
    NOUNS,
)
from primprep.language.builtin.words import COLLECTIVES, SINGULAR_DETERMINERS, SUBORDINATORS

EDGE = Word("", ".")  # stands before the first word and after the last
_DETERMINING = DETERMINERS | {"CD", "POS"}
_NONFINITE = frozenset({"VB", "VBG", "VBN"})


class Context:
    """The previous word, the open noun phrase and the open clause."""

    def __init__(self) -> None:
        self.word, self.tag = EDGE, "."  # the last word other than an adverb
        self.last_verb = ""  # the tag of the last verb
        self._start_phrase()
        self._start_clause()

    def _start_phrase(self, preposition: str = "") -> None:
        self.preposition = preposition
        self.determined = False  # it began with a determiner or a number, so it needs a noun
        self.singular = False  # it began with a singular determiner, such as "a"
        self.possessed = False  # it began with "his" or the like

    def _start_clause(self) -> None:
        self.in_subject = True  # no verb or preposition has yet closed the subject
        self.has_subject = False
        self.definite_subject = False
        self.animate_subject = False
        self.plural_subject = False
        self.has_finite_verb = False
        self.awaits_infinitive = False  # after "can" or "does"

    def advance(self, word: Word, tag: str) -> None:
        if tag == "RB":
            return
        if tag in NOUNS or tag == "PRP":
            self.has_subject = True
            if self.in_subject:
                self.animate_subject |= word.animate or tag == "PRP"
                self.plural_subject |= tag == "NNS" or word.form in COLLECTIVES
        elif tag in _DETERMINING:
            self.determined, self.singular = True, word.form in SINGULAR_DETERMINERS
            self.possessed |= tag == "PRP$"
            self.definite_subject |= word.form == "the" and not (
                self.has_subject or self.preposition
            )
        elif tag in FINITE or (tag in _NONFINITE and self.tag not in BEFORE_NOUN):
            self._after_verb(word, tag)
        elif tag in CLAUSE_BREAKS or word.form in SUBORDINATORS:
            self._start_phrase()
            self._start_clause()
        elif tag == "IN":
            self._start_phrase(word.form)
            self.in_subject &= word.form == "of" or not self.has_subject
        elif tag in ("CC", ",") and self.tag not in ADJECTIVES and self.tag != "HYPH":
            self._start_phrase()
            self.plural_subject |= self.in_subject and self.has_subject and tag == "CC"
        self.word, self.tag = word, tag

    def _after_verb(self, word: Word, tag: str) -> None:
        self._start_phrase()
        self.last_verb = tag
        self.in_subject &= not self.has_subject
        self.has_finite_verb |= tag in FINITE
        self.awaits_infinitive = tag == "MD" or (
            word.form in ("do", "does", "did") and not self.animate_subject
        )

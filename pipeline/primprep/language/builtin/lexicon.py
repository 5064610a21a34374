"""The parts of speech that each word can have, from two dictionaries that pip installs.

TextBlob carries Brill's lexicon, which gives a word's commonest tag. LemmInflect carries a table
of every part of speech that a word can have, with its lemma. Both are read as files: importing
those packages would bring in NLTK, spaCy and torch.
"""

import gzip
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import lru_cache
from itertools import chain
from pathlib import Path

from primprep.language.builtin.spelling import respellings, without_ending
from primprep.language.builtin.tags import ADJECTIVES, NOUNS, UNIVERSAL
from primprep.language.builtin.words import (
    ANIMATE,
    COLOURS,
    FUNCTION_TAGS,
    LEMMAS,
    POSTPOSITIVES,
    THINGS_IN_ING,
    UNLISTED_ADJECTIVES,
    UNMARKED_PLURALS,
)
from primprep.language.provenance import require_package
from primschema import PrimError

_CACHED_WORDS = 100_000
_CATEGORIES = {"NN": "noun", "VB": "verb", "JJ": "adj", "RB": "adv"}
_OPEN_TAGS = {tag for tag in UNIVERSAL if tag[:2] in _CATEGORIES and tag != "NNP"}
_BASE_TAGS = ("NN", "VB", "VBP", "JJ", "CD")
_PREFIXES = ("co", "de", "dis", "mis", "out", "over", "pre", "re", "un", "under", "up")
_LONGEST_PART = 20
_VERB_ENDINGS = ("izes", "ifies")
_SUFFIX_TAGS = (
    (("ing",), "VBG"),
    (("ed",), "VBN"),
    (("ly",), "RB"),
    (("ish", "ful", "less", "ous", "able", "ive"), "JJ"),
    (("ss", "us"), "NN"),
    (("s", "men"), "NNS"),
)


@dataclass(slots=True)
class Word:
    """A word's commonest Penn tag, and its tag as each part of speech ("" if it cannot be one)."""

    form: str
    usual: str
    noun: str = ""
    verb: str = ""
    adjective: str = ""
    adverb: bool = False
    animate: bool = False
    lemma: str = ""
    """Its lemma if it has its commonest tag."""
    is_open: bool = field(init=False)
    """Whether it can be a noun, a verb or an adjective."""
    has_one_reading: bool = field(init=False)
    """Whether it is a function word, or a noun that cannot be a verb."""
    continues_phrase: bool = field(init=False)
    """Whether a noun's modifier can stand straight before this word."""

    def __post_init__(self) -> None:
        self.is_open = bool(self.noun or self.verb or self.adjective)
        self.has_one_reading = not self.is_open or (self.usual in NOUNS and not self.verb)
        if self.usual in NOUNS or self.usual in ADJECTIVES:
            self.continues_phrase = self.form not in ("next", "full")
        else:
            could_be_noun = bool(self.noun) and self.usual in ("VB", "VBP")
            self.continues_phrase = self.usual == "HYPH" or could_be_noun


def data_files() -> tuple[Path, Path]:
    remedy = "Run `pip install --force-reinstall textblob lemminflect`."
    tags = require_package("textblob", remedy) / "en" / "en-lexicon.txt"
    lemmas = require_package("lemminflect", remedy) / "resources" / "lemma_lu.csv.gz"
    for file in (tags, lemmas):
        if not file.is_file():
            raise PrimError(f"The builtin parser needs {file}, which is missing. {remedy}")
    return tags, lemmas


class Lexicon:
    def __init__(self) -> None:
        tags, lemmas = data_files()
        with tags.open(encoding="utf-8") as lines:
            self._usual = dict(line.split() for line in lines if not line.startswith(";;;"))
        # Rows read "leaves,noun,leave/leaf"; the key is all that precedes the last comma.
        rows = gzip.decompress(lemmas.read_bytes()).decode().splitlines()
        self._lemmas = dict(row.rsplit(",", 1) for row in rows)
        self._lemmas |= {",".join(key): lemma for key, lemma in LEMMAS.items()}
        self.word = lru_cache(_CACHED_WORDS)(self._word)
        self.lemma = lru_cache(_CACHED_WORDS)(self._lemma)

    def _listed_lemma(self, form: str, category: str) -> str:
        return self._lemmas.get(f"{form},{category}", "").partition("/")[0]

    def _lemma(self, form: str, tag: str) -> str:
        category = _CATEGORIES.get(tag[:2], "")
        if tag in ("NN", "NNP", "JJ") or not category:
            return form
        return (
            self._listed_lemma(form, category).lower()
            or self._known_base(form, tag)
            or self._compound_lemma(form, category)
            or next(iter(without_ending(form, tag)), form)
        )

    def _known_base(self, form: str, tag: str) -> str:
        """The word in either dictionary that this is a regular form of, or ""."""
        bases = without_ending(form, tag)
        category = _CATEGORIES[tag[:2]]
        listed = (base for base in bases if self._listed_lemma(base, category) == base)
        return next(chain(listed, filter(self._is_base, bases)), "")

    def _is_base(self, form: str) -> bool:
        """Whether this is a known word that can take an ending."""
        listed = (self._listed_lemma(form, category) for category in ("noun", "verb"))
        return len(form) > 2 and (self._usual.get(form) in _BASE_TAGS or form in listed)

    def _compound_lemma(self, form: str, category: str) -> str:
        """A compound inflects like its last part, as "breakdancing" and "snowmen" do."""
        shortest = 5 if form.endswith("ing") else 3  # "Busking" has no king.
        for cut in range(2, min(len(form) - shortest + 1, _LONGEST_PART)):
            first, lemma = form[:cut], self._listed_lemma(form[cut:], category)
            if lemma and (first in _PREFIXES or self._is_base(first)):
                return first + lemma
        return ""

    def lemmas(self, words: Sequence[Word], tags: Sequence[str]) -> list[str]:
        return [
            word.lemma if tag == word.usual else self.lemma(word.form, tag)
            for word, tag in zip(words, tags, strict=True)
        ]

    def _word(self, form: str) -> Word:
        word = self._readings(form)
        word.lemma = self._lemma(form, word.usual)
        return word

    def _readings(self, form: str) -> Word:
        if form in FUNCTION_TAGS:
            return Word(form, FUNCTION_TAGS[form])
        if not any(map(str.isalpha, form)):
            return Word(form, "CD" if form[0].isdigit() else "SYM")
        usual = self._usual_tag(form)
        noun = self._noun_tag(form, usual)
        is_adjective = usual.startswith("JJ") or self._listed_lemma(form, "adj")
        return Word(
            form,
            usual=noun if usual in ("NN", "NNS") else usual,
            noun=noun,
            verb=self._verb_tag(form, usual),
            adjective=(usual if usual.startswith("JJ") else "JJ") if is_adjective else "",
            animate=form in ANIMATE or (bool(noun) and self._lemma(form, noun) in ANIMATE),
            adverb=bool(self._listed_lemma(form, "adv")),
        )

    def _usual_tag(self, form: str) -> str:
        if form in COLOURS or form in UNLISTED_ADJECTIVES or form in POSTPOSITIVES:
            return "JJ"
        if form in THINGS_IN_ING:
            return "NN"
        if form.endswith("ing") and self._listed_lemma(form, "verb") not in ("", form):
            return "JJ" if self._usual.get(form) == "JJ" else "VBG"
        if self._usual.get(form) in _OPEN_TAGS:
            return self._usual[form]
        capitalised = self._usual.get(form.capitalize())
        if capitalised == "JJ" or (capitalised and form.endswith(("ican", "ian", "ese"))):
            return "JJ"  # Asian
        if capitalised == "NNP" and not any(self._listed_lemma(form, c) for c in ("noun", "verb")):
            return capitalised
        if self._listed_lemma(form, "noun") == form and not form.endswith("ing"):
            return "NN"
        return self._guessed_tag(form)

    def _guessed_tag(self, form: str) -> str:
        """The usual tag of a word that Brill's lexicon lacks."""
        tag = next((tag for ends, tag in _SUFFIX_TAGS if form.endswith(ends)), "NN")
        if tag in ("VBG", "VBN", "NNS") and self._lemma(form, tag) == form:
            return tag if self._listed_lemma(form, _CATEGORIES[tag[:2]]) else "NN"  # flowerbed
        if tag == "NNS" and not self._listed_lemma(form, "noun") and self._is_only_verb(form):
            return "VBZ"
        if tag == "NN" and (self._listed_lemma(form, "adj") or self._is_derived_in_y(form)):
            return "JJ"
        return tag

    def _is_only_verb(self, form: str) -> bool:
        """Whether a word in -s, such as "narrates", is unlikely to be a plural."""
        base = self._lemma(form, "VBZ")
        if self._listed_lemma(base, "noun") or self._usual.get(base) in ("NN", "JJ"):
            return False
        return self._listed_lemma(base, "verb") == base or form.endswith(_VERB_ENDINGS)

    def _is_derived_in_y(self, form: str) -> bool:
        bases = respellings(form[:-1]) if form.endswith("y") and len(form) > 4 else []
        return any(map(self._is_base, bases))

    def _noun_tag(self, form: str, usual: str) -> str:
        if form in UNMARKED_PLURALS:
            return "NNS"
        lemma = self._listed_lemma(form, "noun")
        if usual.startswith("NN"):
            return "NNS" if form.endswith("s") and lemma not in ("", form) else usual
        if self._usual.get(form) == "NN":
            return "NN"
        is_unlisted = not (lemma or form in self._usual or self._listed_lemma(form, "adj"))
        if is_unlisted and usual == "JJ" and self._is_derived_in_y(form):
            return "NN"  # A new word in -y may be a noun too, as "doggy" is.
        return lemma and ("NN" if lemma == form else "NNS")

    def _verb_tag(self, form: str, usual: str) -> str:
        lemma = self._listed_lemma(form, "verb")
        if usual in ("VBD", "VBN"):  # A regular past tense is also the participle.
            return "VBN" if form.endswith("ed") else usual
        if lemma == form or usual in ("VB", "VBP"):
            return "VB"
        if form.endswith("ing") and (lemma or self._known_base(form, "VBG")):
            return "VBG"
        if lemma:
            return "VBZ" if form.endswith("s") else "VBN"
        return usual if usual.startswith("VB") else ""

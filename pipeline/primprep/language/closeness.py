"""Find the two words of a pair close together in a text, without parsing it."""

import re
from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping
from functools import cache

from primprep.language.builtin.lexicon import Lexicon
from primprep.language.builtin.tags import INFLECTED
from primprep.language.plain_text import fold

WORDS_APART = 4
VERB_AFTER_NOUN = 15
"""A verb gets further from its subject: "a girl in a white dress with yellow trim is standing"."""

_WORD = re.compile(r"[^\W_]+")
# A modifier's position minus its noun's.
_OFFSETS = {
    "adjective": range(-WORDS_APART, WORDS_APART + 1),
    "verb": range(-WORDS_APART, VERB_AFTER_NOUN + 1),
}


class CloseWords:
    def __init__(self, pairs: Mapping[str, Mapping[str, Collection[str]]]) -> None:
        """`pairs` gives the lemmas that count as each pair's `adjective`, `verb` and `noun`."""
        self._lexicon = Lexicon()
        self._roles_of_lemma = defaultdict(list)
        for pair, roles in pairs.items():
            for role, lemmas in roles.items():
                for lemma in lemmas:
                    self._roles_of_lemma[lemma].append((pair, role))
        self._roles = cache(self._roles_of_word)

    def pairs_in(self, text: str) -> set[str]:
        """The pairs whose words stand close together, in any of their forms."""
        nouns, modifiers = defaultdict(list), []
        for position, word in enumerate(_WORD.findall(fold(text))):
            for pair, role in self._roles(word):
                if role == "noun":
                    nouns[pair].append(position)
                else:
                    modifiers.append((pair, role, position))
        return {
            pair
            for pair, kind, position in modifiers
            for noun in nouns.get(pair, ())
            if position != noun and position - noun in _OFFSETS[kind]
        }

    def pairs_anywhere_in(self, text: str) -> set[str]:
        """The pairs that have both their words in the text, however far apart."""
        roles = set[tuple[str, str]]().union(*map(self._roles, _WORD.findall(fold(text))))
        return {pair for pair, role in roles if role != "noun" and (pair, "noun") in roles}

    def any_in(self, texts: Iterable[str]) -> bool:
        return any(map(self.pairs_in, texts))

    def _roles_of_word(self, word: str) -> set[tuple[str, str]]:
        lemmas = {word, *(self._lexicon.lemma(word, tag) for tag in INFLECTED)}
        return {role for lemma in lemmas for role in self._roles_of_lemma.get(lemma, ())}

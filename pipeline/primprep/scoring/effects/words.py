"""Each word's effect, and a question's key words, from Penn tags as in the paper."""

from collections.abc import Sequence
from typing import NamedTuple

# The paper's example leaves out "same" and "front". These name no object or attribute.
_NEVER_KEY = frozenset({"same", "other", "front", "left", "right"})


class WordEffects(NamedTuple):
    alpha: float
    """The effect of nouns and verbs."""
    beta: float
    """The effect of adjectives, adverbs and particles."""
    gamma: float
    """The effect of other words."""

    def of(self, tags: Sequence[str]) -> list[float]:
        by_family = {"NN": self.alpha, "VB": self.alpha} | dict.fromkeys(
            ("JJ", "RB", "RP"), self.beta
        )
        return [by_family.get(tag[:2], self.gamma) for tag in tags]


def key_words(words: Sequence[str], tags: Sequence[str]) -> list[str]:
    """Each noun, adjective, and run of adjectives with its noun, in lower case and only once."""
    found: list[str] = []
    adjectives: list[str] = []
    for word, tag in zip(map(str.lower, words), tags, strict=True):
        # Taggers call stray symbols nouns.
        family = tag[:2] if word not in _NEVER_KEY and any(map(str.isalpha, word)) else ""
        if family in ("JJ", "NN"):
            found.append(word)
        if family == "NN" and adjectives:
            found.append(" ".join([*adjectives, word]))
        adjectives = [*adjectives, word] if family == "JJ" else []
    return list(dict.fromkeys(found))

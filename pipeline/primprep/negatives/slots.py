"""A place for one new word, and the rule that finds the words that fit there."""

from collections.abc import Sequence, Set
from typing import NamedTuple, Protocol

from primprep.negatives.sentence import Sentence
from primprep.negatives.usage import Usage, topic_of


class Slot(NamedTuple):
    kind: str
    first: int
    end: int
    """The tokens that the word replaces. For an added word, there are none."""
    target: int
    tag: str
    false_words: Set[str]
    """The lemmas that would make the text false here."""
    contexts: Sequence[str]


class Filler(Protocol):
    def fill(self, sentence: Sentence, slots: Sequence[Slot]) -> list[dict[str, float]]:
        """For each slot, those of its false words that are plausible: inflected, and weighted."""
        ...


class AttestedWords:
    """Fills a slot with the words that the training texts have in all its contexts."""

    def __init__(self, usage: Usage) -> None:
        self._usage = usage

    def fill(self, sentence: Sentence, slots: Sequence[Slot]) -> list[dict[str, float]]:
        topics = topic_of(sentence)
        return [self._fill(sentence, slot, topics) for slot in slots]

    def _fill(self, sentence: Sentence, slot: Slot, topics: list[str]) -> dict[str, float]:
        usage, replaced = self._usage, sentence.words[slot.first : slot.end]
        kept = [topic for topic in topics if topic not in replaced]
        return {
            form: weight * affinity
            for word, weight in sorted(usage.fitting(slot.false_words, slot.contexts).items())
            if (form := word if slot.tag == "JJ" else usage.form(word, slot.tag))
            and (affinity := usage.affinity(word, kept))
        }

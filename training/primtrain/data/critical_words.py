"""Replace some of a text's critical words: its nouns, verbs, adjectives and adverbs."""

from bisect import bisect_right
from collections import Counter, defaultdict
from collections.abc import Iterator
from itertools import accumulate

import pyarrow as pa

from primschema.hashing import draw

# Keyed by the first two letters of a Penn tag. Particles count as adverbs, as in word effects.
_CLASSES = {"NN": "noun", "VB": "verb", "JJ": "adjective", "RB": "adverb", "RP": "adverb"}
_RESOLUTION = 2**32


class CriticalWords:
    """Draws each replacement from the words of the same class in `tables`, by frequency."""

    def __init__(self, *tables: pa.Table) -> None:
        counts: dict[str, Counter[str]] = defaultdict(Counter)
        for table in tables:
            for _, words, classes in _texts(table):
                for position, word_class in classes.items():
                    counts[word_class][words[position].lower()] += 1
        # A class with only one word has no replacement.
        self._urns = {name: _Urn(words) for name, words in counts.items() if len(words) > 1}

    def replace(self, table: pa.Table, share: float, seed: int) -> pa.Table:
        """Replace a share of each text's critical words. A larger share extends a smaller one."""
        texts = []
        for item_id, words, classes in _texts(table):
            positions = [position for position, name in classes.items() if name in self._urns]
            positions.sort(key=lambda position: draw(seed, "critical", item_id, position))
            # Round at random, so that the share is right on average even for short texts.
            chance = draw(seed, "rounding", item_id) % _RESOLUTION / _RESOLUTION
            for position in positions[: int(share * len(positions) + chance)]:
                ticket = draw(seed, "replacement", item_id, position)
                words[position] = self._urns[classes[position]].other(words[position], ticket)
            texts.append(words)
        column = table.schema.get_field_index("words")
        return table.set_column(column, "words", pa.array(texts, table["words"].type))


class _Urn:
    def __init__(self, counts: Counter[str]) -> None:
        self._counts = counts
        self._words = sorted(counts)
        self._ends = list(accumulate(counts[word] for word in self._words))
        self._end_of = dict(zip(self._words, self._ends, strict=True))

    def other(self, word: str, ticket: int) -> str:
        """Choose any word but `word`, using the random number `ticket`."""
        own, end = self._counts[word.lower()], self._end_of[word.lower()]
        ticket %= self._ends[-1] - own
        return self._words[bisect_right(self._ends, ticket + own * (ticket >= end - own))]


def _texts(table: pa.Table) -> Iterator[tuple[str, list[str], dict[int, str]]]:
    """Each item's id, its words, and the class at each critical position."""
    for chunk in table.select(["item_id", "words", "xpos"]).to_batches(10_000):
        for item in chunk.to_pylist():
            tags = enumerate(tag[:2] for tag in item["xpos"])
            classes = {position: _CLASSES[tag] for position, tag in tags if tag in _CLASSES}
            yield item["item_id"], item["words"], classes

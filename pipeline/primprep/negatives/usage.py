"""How the training texts use each word. A word is put only where they have had it."""

import math
from collections import defaultdict
from collections.abc import Collection, Iterator, Mapping, Sequence
from types import MappingProxyType

import pyarrow as pa

from primprep.language.tokens import Token
from primprep.negatives.sentence import Sentence
from primprep.splits.val_compositions import Tagged, compositions_of

USES = pa.schema([("context", pa.string()), ("word", pa.string())])

_NONE: Mapping[str, int] = MappingProxyType({})
# The share of a word's uses that a context must have, and how many more. Rarer ones are often
# slips of the pen or of the parser. Many captions leave out an article.
_OF_A_CONTEXT = (0.001, 0)
_OF_DETERMINERS = {"a NN _": (0.05, 1), "bare NN _": (0.15, 1)}
_DISCOUNT = 0.75
_FEW_MEDIA = 5
_LEAST_AFFINITY = 0.5
# A new word must have been in a text with all but this share of the common words around it.
_STRANGERS = 0.25
_COMMON = 50


def uses_in(sentences: Sequence[Sentence], with_compositions: bool) -> Iterator[tuple[str, str]]:
    """Each context and word that the texts of one image or video have."""
    listed = [sentence.contrasts.listed.intersection(topic_of(sentence)) for sentence in sentences]
    everywhere = sorted(set[str]().union(*listed))
    elsewhere = set[tuple[str, str]]()
    for sentence, own in zip(sentences, listed, strict=True):
        yield "texts", ""
        for place in sentence.linked:
            if (word := sentence.words[place]) in sentence.contrasts.listed:
                yield from ((context, word) for context in ("all", *sentence.contexts(place)))
                yield f"form {word} {sentence.tags[place]}", sentence.forms[place]
        for topic in topic_of(sentence):
            yield "topic", topic
            yield from ((f"topic {topic}", word) for word in sorted(own) if word != topic)
        elsewhere |= {(word, other) for word in own for other in everywhere if other not in own}
        if with_compositions:
            yield from (
                (f"composed {first}", second) for first, second in compositions(sentence.tokens)
            )
    yield from (("media", word) for word in everywhere)
    yield from ((f"elsewhere {word}", other) for word, other in sorted(elsewhere))


def topic_of(sentence: Sentence) -> list[str]:
    tags = zip(sentence.words, sentence.tags, strict=True)
    return list(dict.fromkeys(word for word, tag in tags if tag[:2] in ("NN", "VB", "JJ", "CD")))


def compositions(tokens: Sequence[Token]) -> Iterator[tuple[str, str]]:
    return compositions_of(Tagged([each.lemma for each in tokens], [each.xpos for each in tokens]))


class Usage:
    def __init__(self, counts: pa.Table) -> None:
        """`counts` has the columns of `USES`, and `count`."""
        self._counts: dict[str, dict[str, int]] = defaultdict(dict)
        for batch in counts.select(["context", "word", "count"]).to_batches(100_000):
            for context, word, count in zip(*batch.to_pydict().values(), strict=True):
                self._counts[context][word] = count
        self._all, self._topics = self.seen("all"), self.seen("topic")
        self._company = {topic: self.seen(f"topic {topic}") for topic in self._topics}
        self._texts = self.seen("texts").get("", 0)

    def seen(self, context: str) -> Mapping[str, int]:
        """How often each word has been in a context."""
        return self._counts.get(context, _NONE)

    def form(self, word: str, tag: str) -> str | None:
        """The word's usual spelling under a Penn tag, if it has been seen with that tag."""
        forms = self.seen(f"form {word} {tag}")
        return max(forms, key=forms.__getitem__, default=None)

    def fitting(self, words: Collection[str], contexts: Sequence[str]) -> dict[str, float]:
        """The words that have been seen in every context, weighted by naive Bayes."""
        weights = {word: float(self._all[word]) for word in words if word in self._all}
        for context in contexts:
            seen = self.seen(context)
            least, slack = _OF_DETERMINERS.get(context, _OF_A_CONTEXT)
            weights = {
                word: weight * (seen[word] - _DISCOUNT) / self._all[word]
                for word, weight in weights.items()
                if word in seen and seen[word] > least * self._all[word] + slack
            }
        return weights

    def affinity(self, word: str, topics: Sequence[str]) -> float:
        """How many times likelier a word is in a text with these other words than in any text.

        It is 0 if the word is out of place among them.
        """
        usual = self._topics.get(word, 1) / max(self._texts, 1)
        lift, strangers, known = 1.0, 0, 0
        for topic in topics:
            if count := self._topics.get(topic):
                together = self._company[topic].get(word, 0)
                lift *= (together + 0.5) / (count * usual + 0.5)
                if count >= _COMMON:
                    known, strangers = known + 1, strangers + (not together)
        affinity = math.sqrt(lift)  # The words are far from independent.
        return affinity if affinity >= _LEAST_AFFINITY and strangers <= known * _STRANGERS else 0

    def unsaid_share(self, word: str, *said: str) -> float:
        """How often a picture's other texts have `word` when one text has only a `said` word."""
        media = self.seen("media")
        shares = (
            self.seen(f"elsewhere {each}").get(word, 0) / (media[each] + _FEW_MEDIA)
            for each in said
            if each in media
        )
        return max(shares, default=0)

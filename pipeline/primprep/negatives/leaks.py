"""Keep what is held out for testing out of the negatives that a model trains on."""

from collections.abc import Collection, Mapping

from primprep.language.closeness import CloseWords
from primprep.language.rules import find_pairs
from primprep.language.tokens import Parser
from primprep.negatives.contrasts import Contrasts
from primprep.negatives.sentence import Sentence
from primprep.negatives.usage import Usage, compositions

Pairs = Mapping[str, Mapping[str, Collection[str]]]
"""The lemmas that count as each pair's `adjective`, `verb` and `noun`."""


class HeldOutPairs:
    """Finds a pair if the parser does, or if its words merely stand close together."""

    def __init__(self, pairs: Pairs, parser: Parser, contrasts: Contrasts, cautious: bool) -> None:
        self._pairs, self._parser, self._contrasts = pairs, parser, contrasts
        self._close, self._cautious = CloseWords(pairs), cautious

    def are_in(self, text: str) -> bool:
        if not (suspects := self._close.pairs_anywhere_in(text)):
            return False
        [tokens] = self._parser.parse([text])
        for pair in find_pairs(tokens):
            for lemmas in map(self._pairs.__getitem__, suspects):
                if pair.modifier in lemmas[pair.kind] and pair.noun in lemmas["noun"]:
                    return True
        close = self._close.pairs_in(text)
        if self._cautious or not close:
            return bool(close)
        sentence = Sentence(text, tokens, self._contrasts)
        return any(pair in self._close.pairs_in(self._unclaimed(sentence, pair)) for pair in close)

    def _unclaimed(self, sentence: Sentence, pair: str) -> str:
        """The text without the modifiers of other nouns. "A red car by a bus" has no red bus."""
        forms, nouns = list(sentence.forms), self._pairs[pair]["noun"]
        for phrase in sentence.phrases:
            # But "a red car and bus" has.
            end = phrase.head + (3 if sentence.tag(phrase.head + 2).startswith("NN") else 1)
            if not any(token.lemma in nouns for token in sentence.tokens[phrase.start : end]):
                for place in phrase.modifiers:
                    forms[place] = "x"
        return " ".join(forms)


class NewCompositions:
    """A grounding benchmark lists no pairs. It tests on compositions that training lacks."""

    def __init__(self, usage: Usage, parser: Parser) -> None:
        self._usage, self._parser = usage, parser

    def are_in(self, text: str) -> bool:
        [tokens] = self._parser.parse([text])
        return any(
            second not in self._usage.seen(f"composed {first}")
            for first, second in compositions(tokens)
        )

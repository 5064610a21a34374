"""Keep what is held out for testing out of the negatives that a model trains on."""

from collections.abc import Collection, Mapping

from primprep.language.closeness import CloseWords
from primprep.language.rules import find_pairs
from primprep.language.tokens import Parser
from primprep.negatives.usage import Usage
from primprep.splits.val_compositions import Tagged, compositions_of

Pairs = Mapping[str, Mapping[str, Collection[str]]]
"""The lemmas that count as each pair's `adjective`, `verb` and `noun`."""


class HeldOutPairs:
    """Finds a pair if the parser does, or if its words merely stand close together."""

    def __init__(self, pairs: Pairs, parser: Parser) -> None:
        self._pairs, self._parser, self._close = pairs, parser, CloseWords(pairs)

    def are_in(self, text: str) -> bool:
        if not (suspects := self._close.pairs_anywhere_in(text)):
            return False
        if self._close.pairs_in(text):
            return True
        [tokens] = self._parser.parse([text])
        return any(
            pair.modifier in lemmas[pair.kind] and pair.noun in lemmas["noun"]
            for pair in find_pairs(tokens)
            for lemmas in map(self._pairs.__getitem__, suspects)
        )


class NewCompositions:
    """A grounding benchmark lists no pairs. It tests on compositions that training lacks."""

    def __init__(self, usage: Usage, parser: Parser) -> None:
        self._usage, self._parser = usage, parser

    def are_in(self, text: str) -> bool:
        [tokens] = self._parser.parse([text])
        tagged = Tagged([token.lemma for token in tokens], [token.xpos for token in tokens])
        return any(
            second not in self._usage.seen(f"composed {first}")
            for first, second in compositions_of(tagged)
        )

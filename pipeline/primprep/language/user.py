"""A user's own parser or tagger, given as `parser=` or `tagger=`."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, ClassVar

from primprep.language.tokens import NO_HEAD, Token
from primprep.parts.part import LoadedPart, Role

PARSER = Role("parser", "primprep.parsers")
TAGGER = Role("tagger", "primprep.parsers")


@dataclass(frozen=True)
class UserParser:
    part: LoadedPart
    defaults: ClassVar[Mapping[str, object]] = {}

    def parse(self, texts: Sequence[str]) -> list[list[Token]]:
        parses = self.part.call(_as_lists, list(texts))
        if len(parses) != len(texts):
            raise self.part.wrong_result(
                f"gave {len(parses)} lists of tokens for {len(texts)} texts."
            )
        return [list(self._tokens(*pair)) for pair in zip(texts, parses, strict=True)]

    def _tokens(self, text: str, given: list[Any]) -> Iterator[Token]:
        position = 0
        for index, each in enumerate(given):
            try:
                token = self._as_token(each, text, position)
                _check(token, text, index, len(given))
            except (TypeError, ValueError) as error:
                raise self.part.wrong_result(f"gave the token {each!r}: {error}.") from None
            position = token.end
            yield token._replace(lemma=token.lemma.lower())

    def _as_token(self, given: object, text: str, position: int) -> Token:
        if isinstance(given, Token):
            return given
        if not isinstance(given, Mapping):
            raise TypeError("it must be a primprep.Token or a dict")
        word = given.get("text", "")
        start = given.get("start", text.find(word, position))
        fields: dict[str, Any] = {
            **self.defaults,
            "start": start,
            "end": start + len(word),
            **given,
        }
        if missing := [name for name in Token._fields if name not in fields]:
            raise ValueError(f"it has no {', '.join(missing)}")
        return Token._make(fields[name] for name in Token._fields)


class UserTagger(UserParser):
    defaults: ClassVar[Mapping[str, object]] = {"head": NO_HEAD, "deprel": "dep"}


def _as_lists(parses: Iterable[Iterable[Any]]) -> list[list[Any]]:
    return list(map(list, parses))


def _check(token: Token, text: str, index: int, count: int) -> None:
    words = token.text, token.lemma, token.upos, token.xpos, token.deprel
    if not all(isinstance(word, str) for word in words):
        raise TypeError("its text, lemma, tags and relation must be strings")
    if token.start < 0 or not token.text or text[token.start : token.end] != token.text:
        raise ValueError("its text is not at that place in the sentence")
    # CoNLL counts from 1, and spaCy makes the root its own head. Either would give wrong pairs.
    is_root = token.deprel.lower() == "root"
    if token.head != NO_HEAD and (is_root or token.head == index or token.head not in range(count)):
        raise ValueError("its head must be the index of another token, from 0, or -1 for a root")

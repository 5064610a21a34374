"""The builtin parser and tagger: a small grammar of captions that needs no download.

A text passes through these modules, in order:

    tokenizer   splits it into words
    lexicon     looks up the parts of speech that each word can have, helped by `spelling`
    tagger      chooses one of them from the word's context, helped by `verbs` and `predicates`
    phrases     finds the dependencies inside each noun phrase
    clauses     finds the dependencies between the phrases
"""

from collections.abc import Iterator, Sequence

from primprep.engine.backend import Backend
from primprep.language.builtin.clauses import attach
from primprep.language.builtin.lexicon import Lexicon, data_files
from primprep.language.builtin.tagger import penn_tags, universal_tags
from primprep.language.builtin.tokenizer import tokenize
from primprep.language.provenance import code_sha256, files_sha256
from primprep.language.tokens import Parse, Parser, Token
from primschema import PrimError
from primschema.manifest import ModelRecord

# One step for many texts is a fifth faster than all the steps for each, as its code stays hot.
_TEXTS_AT_ONCE = 250


class BuiltinParser:
    def __init__(self, device: str = "cpu") -> None:
        self._lexicon = Lexicon()

    def parse(self, texts: Sequence[str]) -> list[list[Token]]:
        return [parse.tokens() for parse in self.parse_fields(texts)]

    def parse_fields(self, texts: Sequence[str]) -> Iterator[Parse]:
        for start in range(0, len(texts), _TEXTS_AT_ONCE):
            yield from self._parse_together(texts[start : start + _TEXTS_AT_ONCE])

    def _parse_together(self, texts: Sequence[str]) -> Iterator[Parse]:
        forms, starts, ends = zip(*map(tokenize, texts), strict=True)
        words = [list(map(self._lexicon.word, each)) for each in forms]
        tags = list(map(penn_tags, words))
        lemmas = list(map(self._lexicon.lemmas, words, tags))
        universal = list(map(universal_tags, lemmas, tags))
        heads, relations = zip(*map(attach, words, lemmas, tags, universal), strict=True)
        written = map(_as_written, texts, starts, ends)
        return map(Parse, written, lemmas, universal, tags, starts, ends, heads, relations)


def _as_written(text: str, starts: list[int], ends: list[int]) -> list[str]:
    return [text[start:end] for start, end in zip(starts, ends, strict=True)]


def find(argument: str) -> Backend[Parser]:
    if argument:
        raise PrimError(f"builtin takes no argument, but was given {argument!r}.")
    record = ModelRecord(
        name="builtin",
        weights_sha256=files_sha256(data_files()),
        options={"code_sha256": code_sha256("builtin")},
    )
    return Backend(record, BuiltinParser)

"""The builtin parser and tagger: a small grammar of captions that needs no download.

A text passes through these modules, in order:

    tokenizer   splits it into words
    lexicon     looks up the parts of speech that each word can have, helped by `spelling`
    tagger      chooses one of them from the word's context, helped by `verbs` and `predicates`
    phrases     finds the dependencies inside each noun phrase
    clauses     finds the dependencies between the phrases
"""

from collections.abc import Callable, Sequence
from functools import partial

from primprep.engine.backend import Backend
from primprep.language.builtin.clauses import attach
from primprep.language.builtin.lexicon import Lexicon, data_files
from primprep.language.builtin.tagger import penn_tags, universal_tags
from primprep.language.builtin.tokenizer import tokenize
from primprep.language.provenance import code_sha256, files_sha256
from primprep.language.tokens import Parser, Token
from primschema import PrimError
from primschema.manifest import ModelRecord

# Does what `Token._make` does, but in C. That saves a tenth of the parser's time.
_as_token: Callable[[tuple[object, ...]], Token] = partial(tuple.__new__, Token)


class BuiltinParser:
    def __init__(self, device: str = "cpu") -> None:
        self._lexicon = Lexicon()

    def parse(self, texts: Sequence[str]) -> list[list[Token]]:
        return [self._parse_one(text) for text in texts]

    def _parse_one(self, text: str) -> list[Token]:
        forms, starts, ends = tokenize(text)
        words = list(map(self._lexicon.word, forms))
        tags = penn_tags(words)
        lemmas = list(map(self._lexicon.lemma, forms, tags))
        universal = universal_tags(lemmas, tags)
        heads, relations = attach(words, lemmas, tags, universal)
        written = [text[start:end] for start, end in zip(starts, ends, strict=True)]
        columns = written, lemmas, universal, tags, starts, ends, heads, relations
        return list(map(_as_token, zip(*columns, strict=True)))


def find(argument: str) -> Backend[Parser]:
    if argument:
        raise PrimError(f"builtin takes no argument, but was given {argument!r}.")
    record = ModelRecord(
        name="builtin",
        weights_sha256=files_sha256(data_files()),
        options={"code_sha256": code_sha256("builtin")},
    )
    return Backend(record, BuiltinParser)

"""The captions in which a parser could find a held-out pair: about one in thirty."""

from collections import defaultdict

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from primprep.audit.recorded import Recorded
from primprep.language.builtin.lexicon import Lexicon

_INFLECTED_TAGS = ("NNS", "VBZ", "VBG", "VBD", "VBN", "JJR", "JJS")


def with_both_words(texts: pa.Array, recorded: Recorded, lexicon: Lexicon) -> NDArray[np.bool_]:
    """Whether each text has some form of both words of a pair. No stored lemma is used."""
    split = _words(texts)
    words = split.flatten().dictionary_encode()
    spelt_as = defaultdict(list)
    for number, word in enumerate(words.dictionary.to_pylist()):
        if word:
            # Parsers lemmatise differently, so any beginning of a word counts too.
            beginnings = {word[:end] for end in range(1, min(len(word), 40) + 1)}
            for lemma in beginnings.union(lexicon.lemma(word, tag) for tag in _INFLECTED_TAGS):
                spelt_as[lemma].append(number)
    text_of_word, numbers = pc.list_parent_indices(split).to_numpy(), words.indices.to_numpy()

    suspected = np.zeros(len(texts), bool)
    for pair, roles in recorded.pairs.items():
        has = np.zeros((2, len(texts)), bool)
        for role, lemmas in enumerate((recorded.modifiers(pair), roles["noun"])):
            parts = _words(pa.array(list(lemmas), pa.string())).flatten().to_pylist()
            is_form = np.zeros(len(words.dictionary), bool)
            is_form[[number for part in parts for number in spelt_as.get(part, ())]] = True
            has[role, text_of_word[is_form[numbers]]] = True
        suspected |= has.all(axis=0)
    return suspected


def _words(texts: pa.Array) -> pa.ListArray:
    return pc.split_pattern_regex(pc.utf8_lower(texts), r"[^\pL\pN]+")

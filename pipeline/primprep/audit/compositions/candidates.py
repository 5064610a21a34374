"""Pick the captions that may have a held-out pair, so that only about one in thirty is parsed."""

from collections import defaultdict

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from primprep.audit.compositions.held_out_pairs import HeldOutPairs
from primprep.language.builtin.lexicon import Lexicon
from primprep.language.builtin.tags import INFLECTED


def with_both_words(texts: pa.Array, held_out: HeldOutPairs, lexicon: Lexicon) -> NDArray[np.bool_]:
    """Whether each text has some form of both words of a pair. No stored lemma is used."""
    split = _words(texts)
    words = split.flatten().dictionary_encode()
    spelt_as = defaultdict(list)
    for number, word in enumerate(words.dictionary.to_pylist()):
        if word:
            # Parsers lemmatise differently, so every prefix of a word counts too.
            prefixes = {word[:end] for end in range(1, min(len(word), 40) + 1)}
            for lemma in prefixes.union(lexicon.lemma(word, tag) for tag in INFLECTED):
                spelt_as[lemma].append(number)
    text_of_word, numbers = pc.list_parent_indices(split).to_numpy(), words.indices.to_numpy()

    has_both = np.zeros(len(texts), bool)
    for pair, roles in held_out.pairs.items():
        has = np.zeros((2, len(texts)), bool)
        for role, lemmas in enumerate((held_out.modifiers(pair), roles["noun"])):
            parts = _words(pa.array(list(lemmas), pa.string())).flatten().to_pylist()
            is_form = np.zeros(len(words.dictionary), bool)
            is_form[[number for part in parts for number in spelt_as.get(part, ())]] = True
            has[role, text_of_word[is_form[numbers]]] = True
        has_both |= has.all(axis=0)
    return has_both


def _words(texts: pa.Array) -> pa.ListArray:
    return pc.split_pattern_regex(pc.utf8_lower(texts), r"[^\pL\pN]+")

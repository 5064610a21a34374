"""Choose a pair's two words together, so that a pair which training lacks can be the answer.

A model learns that a held-out pair never occurs. The correction gives back some of what that
costs a pair, and adds CLIP's opinion of the phrase. It reads the training items and the images,
and nothing that says which pairs are held out.
"""

from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import product
from typing import Any, NamedTuple, Self

import numpy as np
import pyarrow as pa
import torch
from numpy.typing import NDArray
from torch import Tensor

from primschema import Dataset, PrimError
from primschema.manifest import PHRASES_NAME
from primtrain.evaluation.benchmark import Predict
from primtrain.evaluation.bootstrap import harmonic
from primtrain.evaluation.compositions import STRENGTHS, UNCORRECTED, WORDS, CompositionBenchmark

_CANDIDATES = ("modifier_ids", "modifier_scores", "noun_ids", "noun_scores")
"""The columns that hold each word's likeliest tokens, and their log-probabilities."""

_KEPT = (30, 4)
"""How many modifiers and nouns are candidates."""
_SMOOTHING = 0.5
_ITEMS_AT_ONCE = 4096
_DISCOUNTS = (0, 0.2, 0.3, 0.4, 0.5, 0.6, 0.7, 0.8, 1)
_PHRASE_WEIGHTS = (0, 10, 20, 30, 40, 50, 60, 80)

_Ids = NDArray[np.int64]
_Values = NDArray[np.float32]


class Strengths(NamedTuple):
    discount: float
    phrase_weight: float


class Trial(NamedTuple):
    """`both_accuracy` on val and on val_novel, and their harmonic mean."""

    seen: float
    novel: float
    harmonic_mean: float


DEFAULT_STRENGTHS = Strengths(0.7, 50.0)
"""Chosen on the validation pairs of CompFlickr, with CLIP ViT-B/32."""


def candidate_columns(logits: Tensor) -> dict[str, pa.Array]:
    """`logits` has a row for each item's modifier, and then one for its noun."""
    columns: list[Tensor] = []
    for own, kept in zip((logits[::2], logits[1::2]), _KEPT, strict=True):
        scores, ids = own.float().log_softmax(1).topk(min(kept, own.shape[1]))
        columns += [ids, scores]
    return {
        name: pa.FixedSizeListArray.from_arrays(column.cpu().numpy().ravel(), column.shape[1])
        for name, column in zip(_CANDIDATES, columns, strict=True)
    }


def without_candidates(predictions: pa.Table) -> pa.Table:
    return predictions.select(
        [name for name in predictions.column_names if name not in _CANDIDATES]
    )


class _Pairs(NamedTuple):
    """The candidate pairs of some items. Each field is [items, pairs]."""

    modifiers: _Ids
    nouns: _Ids
    likelihood: _Values
    shortfall: _Values
    phrase_score: _Values

    @classmethod
    def join(cls, parts: Iterator[Self]) -> Self:
        return cls(*map(np.concatenate, zip(*parts, strict=True)))

    def best(self, strengths: Strengths) -> _Ids:
        """[items, 2]: the token ids of the pair with the best score."""
        score = self.likelihood + strengths.discount * self.shortfall
        places = (score + strengths.phrase_weight * self.phrase_score).argmax(1)[:, None]
        return np.hstack([np.take_along_axis(ids, places, 1) for ids in self[:2]])


class Correction:
    def __init__(
        self, benchmark: CompositionBenchmark, tokens: Sequence[str], phrases_sha256: str | None
    ) -> None:
        """With no digest, the dataset's phrases are not used."""
        self._benchmark = benchmark
        self._tokens = np.array(tokens, object)
        ids = {token: number for number, token in enumerate(tokens)}
        self._counts = _PairCounts(benchmark, ids)
        self._phrases = _Phrases(benchmark.dataset, ids, phrases_sha256) if phrases_sha256 else None

    def apply(self, items: pa.Table, predictions: pa.Table, strengths: Strengths) -> pa.Table:
        """The corrected predictions, with the model's own words and the strengths beside them."""
        if not items.num_rows:
            return predictions
        best = np.concatenate([pairs.best(strengths) for pairs in self._pairs(items, predictions)])
        columns = dict(zip(predictions.column_names, predictions.columns, strict=True))
        columns |= {plain: columns[word] for plain, word in zip(UNCORRECTED, WORDS, strict=True)}
        columns |= dict(zip(WORDS, self._tokens[best].T, strict=True))
        for name, strength in zip(STRENGTHS, strengths, strict=True):
            columns[name] = np.full(len(best), float(strength))
        return without_candidates(pa.table(columns))

    def search(
        self, predict: Predict, discount: float | None, phrase_weight: float | None
    ) -> dict[Strengths, Trial]:
        """Try values of each strength that is None on the validation pairs, the weakest first."""
        discounts = _DISCOUNTS if discount is None else [discount]
        weights = _PHRASE_WEIGHTS if phrase_weight is None else [phrase_weight]
        grid = [Strengths(*each) for each in product(discounts, weights)]
        accuracies = []
        for group in ("val", "val_novel"):
            items = self._benchmark.groups[group]
            pairs = _Pairs.join(self._pairs(items, predict(group)))
            labels = self._benchmark.labels(items)
            right = [(self._tokens[pairs.best(each)] == labels).all(1) for each in grid]
            accuracies.append(np.mean(right, axis=1))
        seen, novel = accuracies
        return dict(zip(grid, map(Trial, seen, novel, harmonic(seen, novel)), strict=True))

    def _pairs(self, items: pa.Table, predictions: pa.Table) -> Iterator[_Pairs]:
        for start in range(0, items.num_rows, _ITEMS_AT_ONCE):
            own = predictions.slice(start, _ITEMS_AT_ONCE)
            modifiers, of_modifiers, nouns, of_nouns = (_matrix(own[name]) for name in _CANDIDATES)
            likelihood = (of_modifiers[:, :, None] + of_nouns[:, None]).reshape(len(own), -1)
            ids = modifiers.repeat(nouns.shape[1], 1), np.tile(nouns, modifiers.shape[1])
            phrase_score = np.zeros_like(likelihood)
            if self._phrases:
                phrase_score = self._phrases.scores(items.slice(start, _ITEMS_AT_ONCE), *ids)
            yield _Pairs(*ids, likelihood, self._counts.shortfall(*ids), phrase_score)


class _PairIndex:
    """Finds pairs of ids in a list of them."""

    def __init__(self, modifiers: _Ids, nouns: _Ids) -> None:
        keys = modifiers << 32 | nouns
        self._order = keys.argsort()
        self._keys = keys[self._order]

    def find(self, modifiers: _Ids, nouns: _Ids) -> tuple[_Ids, NDArray[np.bool_]]:
        """Each pair's place in the list, and whether it is there at all."""
        keys = modifiers << 32 | nouns
        places = self._keys.searchsorted(keys).clip(max=len(self._keys) - 1)
        return self._order[places], self._keys[places] == keys


class _PairCounts:
    """How often the training items have each pair, by lemma."""

    def __init__(self, benchmark: CompositionBenchmark, ids: dict[str, int]) -> None:
        train, self._lemma_of_token, self._totals, of_items = benchmark.train, [], [], []
        for name, words in zip(WORDS, benchmark.labels(train).T, strict=True):
            lemmas = np.unique(train[name].to_pylist(), return_inverse=True)[1]
            # The last lemma, with a count of 0, is for the tokens that never have this role.
            totals = np.append(np.bincount(lemmas), 0)
            of_token = np.full(len(ids), len(totals) - 1)
            uses = Counter(zip(words, lemmas.tolist(), strict=True))
            for word, lemma in sorted(uses, key=lambda use: (uses[use], use)):
                of_token[ids[word]] = lemma  # A word's commonest lemma comes last.
            self._lemma_of_token.append(of_token)
            self._totals.append(totals)
            of_items.append(lemmas)
        pairs, self._counts = np.unique(of_items, axis=1, return_counts=True)
        self._index = _PairIndex(*pairs)

    def shortfall(self, modifiers: _Ids, nouns: _Ids) -> _Values:
        """The log of how many times rarer each pair is than by chance, or 0 if it is not rarer."""
        modifiers, nouns = self._lemma_of_token[0][modifiers], self._lemma_of_token[1][nouns]
        places, found = self._index.find(modifiers, nouns)
        expected = self._totals[0][modifiers] * self._totals[1][nouns] / self._counts.sum()
        ratio = (expected + _SMOOTHING) / (self._counts[places] * found + _SMOOTHING)
        return np.asarray(np.log(ratio).clip(min=0), np.float32)


class _Phrases:
    """CLIP's embeddings of phrases, which the build stored."""

    def __init__(self, dataset: Dataset, ids: dict[str, int], sha256: str) -> None:
        stored = dataset.manifest.files.get(PHRASES_NAME)
        if not stored or stored.sha256 != sha256:
            raise PrimError(
                f"The phrases of {dataset.root} differ from those that the run used. Name the "
                "run's own dataset with `dataset=`, or train on this one."
            )
        self._dataset = dataset
        table = dataset.table(PHRASES_NAME)
        # The token of a word that the run lacks is one that no model can give.
        words = ([ids.get(word, len(ids)) for word in table[name].to_pylist()] for name in WORDS)
        self._index = _PairIndex(*map(np.array, words))
        self._embeddings = torch.from_numpy(_matrix(table["embedding"]).astype(np.float32))
        self._mean_cosines = table["mean_cosine"].to_numpy()

    def scores(self, items: pa.Table, modifiers: _Ids, nouns: _Ids) -> _Values:
        """Each phrase's cosine to the item's image, less its usual one. 0 if it is not stored."""
        media = items["media_id"].to_numpy()
        _, firsts, image_of_item = np.unique(media, return_index=True, return_inverse=True)
        features = self._dataset.features_of(items.take(firsts).to_pylist())
        images = torch.from_numpy(np.stack([rows[0] for rows in features])).float()
        cosines = (torch.nn.functional.normalize(images) @ self._embeddings.T).numpy()
        places, found = self._index.find(modifiers, nouns)
        scores = cosines[image_of_item[:, None], places] - self._mean_cosines[places]
        return np.asarray(scores * found, np.float32)


def _matrix(lists: pa.ChunkedArray) -> NDArray[Any]:
    values: NDArray[Any] = lists.combine_chunks().flatten().to_numpy()
    return values.reshape(len(lists), -1)

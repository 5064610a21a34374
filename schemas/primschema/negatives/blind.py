"""Baselines that choose among texts without seeing the picture. They find shortcuts."""

import re
from collections.abc import Iterable, Sequence

import numpy as np
from numpy.typing import NDArray

from primschema.hashing import draw
from primschema.negatives.trigrams import BOUNDARY, UNKNOWN, Trigrams
from primschema.reader import Dataset

BASELINES = ("length", "frequency", "language_model")
"""They prefer the text with fewer words, with commoner words, and with likelier trigrams."""

Scores = dict[str, NDArray[np.float64]]

_WORD = re.compile(r"[^\W_]+")
_FOLDS = 5
_TEXTS_AT_ONCE = 50_000
# The same words in another order must tie, though their sum is rounded differently.
_DECIMALS = 9


def words_of(text: str) -> list[str]:
    return _WORD.findall(text.lower())


class BlindBaselines:
    """The blind baselines, fitted on some true texts. Letter case and punctuation are ignored."""

    def __init__(self, texts: Iterable[str]) -> None:
        self._ids: dict[str, int] = {}
        stream = [BOUNDARY, BOUNDARY]
        for text in texts:
            stream += [
                self._ids.setdefault(w, UNKNOWN + 1 + len(self._ids)) for w in words_of(text)
            ]
            stream += BOUNDARY, BOUNDARY
        size = UNKNOWN + 1 + len(self._ids)
        counts = np.bincount(stream, minlength=size) + 1.0
        self._log_frequency = np.log(counts / counts[UNKNOWN:].sum())
        self._log_frequency[BOUNDARY] = 0
        self._trigrams = Trigrams(np.array(stream), size)

    def scores(self, texts: Sequence[str]) -> Scores:
        """Each baseline's score for each text. It prefers the higher one.

        `frequency` and `language_model` are mean log probabilities of a word.
        """
        starts = range(0, len(texts), _TEXTS_AT_ONCE)
        parts = [self._scores(texts[start : start + _TEXTS_AT_ONCE]) for start in starts]
        columns = np.concatenate([np.empty((len(BASELINES), 0)), *parts], axis=1)
        return dict(zip(BASELINES, columns.round(_DECIMALS), strict=True))

    def _scores(self, texts: Sequence[str]) -> NDArray[np.float64]:
        stream, starts = [BOUNDARY, BOUNDARY], []
        for text in texts:
            starts.append(len(stream) - 2)
            stream += [self._ids.get(word, UNKNOWN) for word in words_of(text)]
            stream += BOUNDARY, BOUNDARY
        ids = np.array(stream)
        lengths = np.diff(starts, append=len(ids) - 2) - 2
        frequency = np.add.reduceat(self._log_frequency[ids[2:]], starts)
        likelihood = np.add.reduceat(self._trigrams.log_probabilities(ids), starts)
        return np.stack([-lengths, frequency / lengths.clip(1), likelihood / (lengths + 1)])

    def credits(self, choices: Sequence[Sequence[str]]) -> Scores:
        """Each baseline's credit for each choice, whose first text is the true one.

        It is 1 if the baseline prefers that text, and 0 if not. Texts that tie share the credit.
        """
        sizes = np.array([len(texts) for texts in choices], np.int64)
        firsts = np.cumsum(sizes) - sizes
        credits = {}
        for name, scores in self.scores([text for texts in choices for text in texts]).items():
            is_best = scores == np.repeat(np.maximum.reduceat(scores, firsts), sizes)
            credits[name] = is_best[firsts] / np.add.reduceat(is_best.astype(float), firsts)
        return credits


def training_texts(dataset: Dataset) -> list[str]:
    if "train" not in dataset.splits:
        return []
    return [each["text"] for texts in dataset.media("train")["texts"].to_pylist() for each in texts]


def blind_credits(
    dataset: Dataset, choices: Sequence[Sequence[str]], media_ids: Sequence[str]
) -> Scores:
    """Each blind baseline's credit for each choice. The mean is its accuracy.

    The baselines are fitted on the dataset's training texts. If it has none, each fifth of the
    images is scored by baselines that are fitted on the true texts of the rest.

    Args:
        dataset: The dataset that the choices are from.
        choices: The texts of each item, with the true one first.
        media_ids: Each item's image or video.
    """
    if texts := training_texts(dataset):
        return BlindBaselines(texts).credits(choices)
    folds = np.array([draw(0, "blind", media_id) % _FOLDS for media_id in media_ids])
    credits = {name: np.zeros(len(choices)) for name in BASELINES}
    for fold in np.unique(folds):
        inside, outside = (np.flatnonzero(mask).tolist() for mask in (folds == fold, folds != fold))
        others = dict.fromkeys(choices[row][0] for row in outside)
        for name, each in BlindBaselines(others).credits([choices[row] for row in inside]).items():
            credits[name][inside] = each
    return credits

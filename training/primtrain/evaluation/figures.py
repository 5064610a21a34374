"""From the composition task's predictions to its figures. An axis of 2 is modifier, then noun."""

from collections import defaultdict
from typing import NamedTuple

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from primtrain.data.vocabulary import UNKNOWN
from primtrain.evaluation import Rows
from primtrain.evaluation.bootstrap import Bootstrap

Words = NDArray[np.integer]


class Predictions(NamedTuple):
    """Each is [items, 2]."""

    words: Words
    losses: NDArray[np.float64]
    """The label's negative log-probability, in nats; meaningless where the label is unknown."""


def most_frequent_answers(training_labels: Words) -> Words:
    """The commonest modifier and the commonest noun; of equals, the first in the vocabulary."""
    # Not bincount: a vocabulary from another dataset leaves some labels at UNKNOWN, below zero.
    tallies = (np.unique(column, return_counts=True) for column in training_labels.T)
    return np.array([words[counts.argmax()] for words, counts in tallies])


class Scorer:
    """Scores predictions for one group of items. `baseline` is what a blind guess always says."""

    def __init__(self, table: pa.Table, labels: Words, baseline: Words) -> None:
        self._table = table
        self._labels = labels
        self._known = labels != UNKNOWN
        self._baseline = baseline
        self._images = table["media_id"].to_numpy().astype(str)
        self._bootstrap = Bootstrap(self._images)

    def overall(self, predictions: Predictions) -> dict[str, float]:
        if not len(self._labels):
            return {"items": 0}
        bootstrap = self._bootstrap
        figures: dict[str, float] = {"items": len(self._labels), "images": bootstrap.images}
        for name, values in self._accuracies(predictions.words).items():
            figures |= bootstrap.mean(name, values)
        figures |= self._per_known_word("cross_entropy", predictions.losses)
        figures["unknown_label_share"] = float((~self._known).mean())
        for name, values in self._accuracies(self._baseline).items():
            figures |= bootstrap.mean(f"baseline_{name}", values)
        return figures

    def changes(self, before: Predictions, after: Predictions) -> dict[str, float]:
        """After minus before. The intervals are paired: both are scored on the same resamples."""
        old, new = self._accuracies(before.words), self._accuracies(after.words)
        figures: dict[str, float] = {}
        for name in ("accuracy", "both_accuracy"):
            figures |= self._bootstrap.mean(f"{name}_change", new[name] - old[name])
        return figures | self._per_known_word("cross_entropy_change", after.losses - before.losses)

    def by_pair(self, predictions: Predictions) -> Rows:
        """A row for each pair, the commonest first."""
        accuracies = self._accuracies(predictions.words)
        rows: Rows = []
        for pair, items in sorted(self._pairs().items(), key=lambda each: (-len(each[1]), each[0])):
            bootstrap = Bootstrap(self._images[items])
            row: dict[str, str | float] = {"pair": pair, "items": len(items)}
            row["images"] = bootstrap.images
            for name, values in accuracies.items():
                row |= bootstrap.mean(name, values[items])
            rows.append(row)
        return rows

    def _pairs(self) -> dict[str, list[int]]:
        """A novel item counts for each held-out pair that it matches; others, for their lemmas."""
        columns = (self._table[name].to_pylist() for name in ("heldout_pairs", "modifier", "noun"))
        items = defaultdict(list)
        for item, (held_out, modifier, noun) in enumerate(zip(*columns, strict=True)):
            for pair in held_out or [f"{modifier} {noun}"]:
                items[pair].append(item)
        return items

    def _accuracies(self, words: Words) -> dict[str, NDArray[np.float64]]:
        """Each item's score, by each measure."""
        correct = (words == self._labels).astype(np.float64)
        return {
            "accuracy": correct.mean(axis=1),
            "both_accuracy": correct.prod(axis=1),
            "modifier_accuracy": correct[:, 0],
            "noun_accuracy": correct[:, 1],
        }

    def _per_known_word(self, name: str, values: NDArray[np.float64]) -> dict[str, float]:
        known = self._known
        return self._bootstrap.ratio(name, values.sum(axis=1, where=known), known.sum(axis=1))

"""Scores for the composition task. Both words are hidden, and predicted in one pass."""

from typing import NamedTuple

import numpy as np
import torch
from numpy.typing import NDArray
from torch import nn
from torch.nn import functional as F

from primschema import PrimError
from primschema.support.console import progress
from primtrain.data.pairs import PairItems
from primtrain.data.vocabulary import UNKNOWN
from primtrain.hardware import Hardware

# Fixed, since the shape of a batch can move the last bits of a score.
_BATCH_SIZE = 128

Words = NDArray[np.integer]


class Predictions(NamedTuple):
    """Each is [items, 2]: the modifier, then the noun."""

    words: Words
    losses: NDArray[np.float64]
    """The label's negative log-probability, in nats; meaningless where the label is unknown."""


@torch.no_grad()
def predict(model: nn.Module, items: PairItems, hardware: Hardware, label: str) -> Predictions:
    model.eval()
    shape = (len(items), 2)
    words, losses = np.empty(shape, np.int64), np.empty(shape, np.float64)
    batches = items.batches(np.arange(len(items)), np.ones(shape, np.bool_), _BATCH_SIZE, hardware)
    with progress(label, len(items)) as advance:
        for number, batch in enumerate(batches):
            start = number * _BATCH_SIZE
            logits = model(batch.inputs)
            # The argmax of NaNs is a word like any other, and would be scored as one.
            if (faulty := ~logits.sum(1).isfinite()).any():
                item_id = items.ids[start + int(faulty.nonzero()[0]) // 2]
                raise PrimError(
                    f"The model's output for item {item_id} is not finite. Lower "
                    "--learning-rate, or check that the dataset's features are finite."
                )
            loss = F.cross_entropy(logits, batch.labels, ignore_index=UNKNOWN, reduction="none")
            words[start : start + _BATCH_SIZE] = logits.argmax(1).view(-1, 2).cpu().numpy()
            losses[start : start + _BATCH_SIZE] = loss.view(-1, 2).cpu().numpy()
            advance(len(logits) // 2)
    return Predictions(words, losses)


def most_frequent_answers(training_labels: Words) -> Words:
    """The commonest modifier and the commonest noun; of equals, the first in the vocabulary."""
    # Not bincount: a vocabulary from another dataset leaves some labels at UNKNOWN, below zero.
    tallies = (np.unique(column, return_counts=True) for column in training_labels.T)
    return np.array([words[counts.argmax()] for words, counts in tallies])


def summarise(labels: Words, predictions: Predictions, baseline: Words) -> dict[str, float]:
    """One group's figures. `baseline` is the pair of words that a blind guess always gives."""
    if not len(labels):
        return {"items": 0}
    known = labels != UNKNOWN
    figures = {"items": len(labels), **_accuracies(predictions.words == labels)}
    if known.any():
        figures["cross_entropy"] = float(predictions.losses[known].mean())
    figures["unknown_label_share"] = float((~known).mean())
    blind = _accuracies(baseline == labels)
    return figures | {f"baseline_{name}": value for name, value in blind.items()}


def _accuracies(correct: NDArray[np.bool_]) -> dict[str, float]:
    return {
        "accuracy": float(correct.mean()),
        "both_accuracy": float(correct.all(axis=1).mean()),
        "modifier_accuracy": float(correct[:, 0].mean()),
        "noun_accuracy": float(correct[:, 1].mean()),
    }

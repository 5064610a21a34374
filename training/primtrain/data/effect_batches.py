"""Batches of questions about images, and of queries about videos."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import torch
from torch import Tensor

from primschema import Dataset
from primschema.counters import item_keys
from primtrain.data.batcher import Batcher, Collated, Epoch
from primtrain.data.shuffling import epoch_bits
from primtrain.data.true_moments import MOMENT_COLUMNS, padded_moments
from primtrain.data.vocabulary import Vocabulary
from primtrain.masking.batch_masks import BatchMasks, Hidden


class EffectBatch(NamedTuple):
    inputs: Sequence[Tensor]
    """The model's arguments: words, features, each item's number of feature rows, and any more."""
    labels: Tensor
    masks: BatchMasks | None

    def to(self, device: torch.device) -> "EffectBatch":
        words, features, *others, labels = (
            tensor.to(device, non_blocking=True) for tensor in (*self.inputs, self.labels)
        )
        return EffectBatch([words, features.float(), *others], labels, self.masks)


class QueryBatcher(Batcher[EffectBatch]):
    """The labels are [items, moments, 2], in clips. A query that has fewer repeats its last one.

    With a `window`, training sees only that many clips of a longer video, from a random start.
    """

    columns = ("words", "duration", *MOMENT_COLUMNS)

    def __init__(
        self, dataset: Dataset, table: pa.Table, vocabulary: Vocabulary, window: int | None = None
    ) -> None:
        super().__init__(dataset, table, vocabulary)
        self._window = window

    def encode(self, batch: Collated, epoch: Epoch | None) -> EffectBatch:
        features, counts, masks = batch["features"], batch["row_counts"], batch.get("epoch_masks")
        fractions = padded_moments(batch, "last") / np.reshape(batch["duration"], (-1, 1, 1))
        moments = torch.from_numpy(fractions).float() * counts[:, None, None]
        if epoch and self._window and features.shape[1] > self._window:
            choices = ((counts - self._window).clamp(min=0) + 1).numpy().astype(np.uint64)
            bits = epoch_bits(item_keys(batch["item_id"]), epoch.seed, "window", epoch.number)
            offsets = torch.from_numpy((bits % choices).astype(np.int64))[:, None]
            seen = torch.arange(len(counts))[:, None], offsets + torch.arange(self._window)
            features, counts = features[seen], counts.clamp(max=self._window)
            moments -= offsets[:, None]
            if masks:
                masks = masks._replace(visual=Hidden(*(flags[seen] for flags in masks.visual)))
        words = self.vocabulary.encode_padded(batch["words"])
        return EffectBatch([words, features, counts], moments, masks)


class QuestionBatcher(Batcher[EffectBatch]):
    """The labels are [items, answers]: the share of an item's annotators who gave each answer."""

    columns = ("words", "width", "height", "answers")

    def __init__(
        self, dataset: Dataset, table: pa.Table, vocabulary: Vocabulary, answers: Sequence[str]
    ) -> None:
        super().__init__(dataset, table, vocabulary)
        self._answers = {answer: number for number, answer in enumerate(answers)}

    def encode(self, batch: Collated, epoch: Epoch | None) -> EffectBatch:
        boxes = batch["boxes"]
        for own, *size in zip(boxes, batch["width"], batch["height"], strict=True):
            # Imported boxes may have no image size. The extent of the boxes is then used instead.
            own /= (torch.tensor(size) if all(size) else own[:, 2:].amax(0).clamp(min=1)).repeat(2)
        labels = np.zeros((len(boxes), len(self._answers)), np.float32)
        for votes, answers in zip(labels, batch["answers"], strict=True):
            for answer in answers:
                if answer in self._answers:
                    votes[self._answers[answer]] += 1 / len(answers)
        words = self.vocabulary.encode_padded(batch["words"])
        inputs = [words, batch["features"], batch["row_counts"], boxes]
        return EffectBatch(inputs, torch.from_numpy(labels), batch.get("epoch_masks"))

"""Batches of questions about images, and of queries about videos."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import torch
from torch import Tensor

from primschema import Dataset
from primschema.counters import item_keys
from primschema.hashing import draw
from primtrain.data.batcher import Batcher, Collated, Epoch
from primtrain.data.critical_words import CriticalWords
from primtrain.data.masks import mask_rates
from primtrain.data.shuffling import epoch_bits
from primtrain.data.similarity import SIMILARITY, with_similarity
from primtrain.data.true_moments import MOMENT_COLUMNS, padded_moments
from primtrain.data.variant_masks import graded_masks, official_masks
from primtrain.data.vocabulary import MASK, PAD, Vocabulary
from primtrain.masking.batch_masks import BatchMasks, Hidden


class EffectBatch(NamedTuple):
    inputs: Sequence[Tensor]
    """The model's arguments: words, features, each item's number of feature rows, and any more."""
    labels: Tensor
    masks: BatchMasks | None
    substitutes: Tensor | None = None
    """[items, words]: what the equivariant sample has in place of the mask token."""

    def to(self, device: torch.device) -> "EffectBatch":
        words, features, *others, labels = (
            tensor.to(device, non_blocking=True) for tensor in (*self.inputs, self.labels)
        )
        substitutes = None if self.substitutes is None else self.substitutes.to(device)
        return EffectBatch([words, features.float(), *others], labels, self.masks, substitutes)


class _Text(NamedTuple):
    words: Tensor
    masks: BatchMasks | None
    substitutes: Tensor | None


class EffectBatcher(Batcher[EffectBatch]):
    """Encodes the words, and draws the masks of a variant of the effect losses."""

    has_similarity = False

    def __init__(
        self, dataset: Dataset, table: pa.Table, vocabulary: Vocabulary, skip_unknown: bool
    ) -> None:
        super().__init__(dataset, table, vocabulary)
        self._skip_unknown = skip_unknown
        self._variant = "paper"

    def use_variant(self, variant: str) -> None:
        self._variant = variant
        if variant == "replace":
            self._critical_words = CriticalWords(self.items.table)

    def _text(self, batch: Collated, epoch: Epoch | None) -> _Text:
        words = self.vocabulary.encode_padded(batch["words"])
        masks, substitutes = batch.get("epoch_masks"), None
        if masks and epoch and self._variant == "official":
            masks = official_masks(batch, epoch)
        elif masks and epoch and self._variant == "replace":
            masks = graded_masks(batch, epoch, mask_rates(self.dataset))
            texts = pa.table({name: batch[name] for name in ("item_id", "words", "xpos")})
            texts = self._critical_words.replace(texts, 1, draw(epoch.seed, epoch.number))
            substitutes = self.vocabulary.encode_padded(texts["words"].to_pylist())
        text = _Text(words, masks, substitutes)
        return _without_unknown_words(text) if self._skip_unknown else text


def _without_unknown_words(text: _Text) -> _Text:
    """Close the gaps, in the masks too. A text with no known word keeps its mask tokens."""
    words, masks, substitutes = text
    unknown = (words == MASK) & (words > MASK).any(1, keepdim=True)
    order = unknown.argsort(dim=1, stable=True)

    def shift(values: Tensor) -> Tensor:
        return values.masked_fill(unknown, PAD).gather(1, order)

    if masks:
        masks = masks._replace(words=Hidden(*map(shift, masks.words)))
    return _Text(shift(words), masks, None if substitutes is None else shift(substitutes))


class QueryBatcher(EffectBatcher):
    """The labels are [items, moments, 2], in clips. A query that has fewer repeats its last one.

    With a `window`, training sees only that many clips of a longer video, from a random start.
    """

    def __init__(
        self,
        dataset: Dataset,
        table: pa.Table,
        vocabulary: Vocabulary,
        window: int | None = None,
        *,
        skip_unknown: bool = False,
        similarity: bool = False,
    ) -> None:
        self.columns = ["words", "xpos", "duration", *MOMENT_COLUMNS] + [SIMILARITY] * similarity
        super().__init__(dataset, table, vocabulary, skip_unknown)
        self.has_similarity = similarity
        self._window = window

    def encode(self, batch: Collated, epoch: Epoch | None) -> EffectBatch:
        words, masks, substitutes = self._text(batch, epoch)
        features, counts = batch["features"], batch["row_counts"]
        if self.has_similarity:
            features = with_similarity(features, batch[SIMILARITY])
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
        return EffectBatch([words, features, counts], moments, masks, substitutes)


class QuestionBatcher(EffectBatcher):
    """The labels are [items, answers]: the share of an item's annotators who gave each answer."""

    columns = ("words", "xpos", "width", "height", "answers")

    def __init__(
        self,
        dataset: Dataset,
        table: pa.Table,
        vocabulary: Vocabulary,
        answers: Sequence[str],
        *,
        skip_unknown: bool = False,
    ) -> None:
        super().__init__(dataset, table, vocabulary, skip_unknown)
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
        words, masks, substitutes = self._text(batch, epoch)
        inputs = [words, batch["features"], batch["row_counts"], boxes]
        return EffectBatch(inputs, torch.from_numpy(labels), masks, substitutes)

"""Batches of captions in which a pair's modifier, its noun, or both are hidden.

Wherever an axis has length 2, it holds the modifier and then the noun.
"""

from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import torch
from numpy.typing import NDArray
from torch import Tensor

from primschema import Dataset, DatasetError
from primtrain.data.batcher import Batcher, Collated, Epoch, Request
from primtrain.data.shuffling import Rows
from primtrain.data.vocabulary import CLS, MASK, PAD, SEP, UNKNOWN, Vocabulary
from primtrain.models import VisualInput


class InputLimits(NamedTuple):
    """How much of an item a model is shown."""

    max_tokens: int
    max_regions: int
    visual_input: VisualInput


class PairInputs(NamedTuple):
    """A model's input. The model returns a row of logits for each target, in row-major order."""

    tokens: Tensor
    """[items, tokens]: [CLS], the words, [SEP], then padding."""
    positions: Tensor
    """[items, 2]: where the modifier and the noun are in `tokens`."""
    targets: Tensor
    """[items, 2]: which of the two are hidden, and to be predicted."""
    features: Tensor
    """[items, regions, feature_dim], padded. Region 0 is the whole image."""
    boxes: Tensor
    """[items, regions, 4], padded: x1, y1, x2, y2 as fractions of the image."""
    region_counts: Tensor
    """[items]: 0 in a dataset without features."""


class FixedPairInputs(PairInputs):
    """Asks for work whose shapes do not depend on the values, as a CUDA graph needs.

    The model then computes on padding too, and returns logits for both words of every item.
    """

    __slots__ = ()


class PairBatch(NamedTuple):
    inputs: PairInputs
    labels: Tensor
    """[targets]: the hidden words."""

    def to(self, device: torch.device) -> "PairBatch":
        inputs = PairInputs(*(tensor.to(device, non_blocking=True) for tensor in self.inputs))
        return PairBatch(inputs, self.labels.to(device, non_blocking=True))


class PairRequest(NamedTuple):
    """Rows whose hidden words are given, as they are in an episode, and not drawn."""

    rows: Rows
    targets: NDArray[np.bool_]


def pair_positions(dataset: Dataset, table: pa.Table) -> NDArray[np.integer]:
    """[items, 2]: where each item's pair is among its words. Raises if it lies outside them."""
    pairs = np.column_stack(
        [table[name].fill_null(-1).to_numpy() for name in ("modifier_index", "noun_index")]
    )
    lengths = np.asarray(pc.list_value_length(table["words"]), np.int64)
    outside = ((pairs < 0) | (pairs >= lengths[:, None])).any(axis=1)
    if (faulty := np.flatnonzero(outside | (pairs[:, 0] == pairs[:, 1]))).size:
        raise DatasetError(
            f"The pair of item {table['item_id'][faulty[0]]} in {dataset.root} is not two of its "
            "words. Build the dataset again."
        )
    return pairs


class PairBatcher(Batcher[PairBatch]):
    """Training hides the words that the epoch's masks name. Predicting hides both."""

    columns = ("words", "width", "height", "modifier_index", "noun_index")

    def __init__(
        self, dataset: Dataset, table: pa.Table, vocabulary: Vocabulary, limits: InputLimits
    ) -> None:
        pair_positions(dataset, table)  # Refuse a bad pair now, and not in the middle of an epoch.
        super().__init__(dataset, table, vocabulary)
        self._max_words = limits.max_tokens - 2
        self._max_regions = limits.max_regions
        visible = {"none": 0, "image": 1, "all": limits.max_regions}
        self._visible_regions = visible[limits.visual_input]

    def encode(self, batch: Collated, epoch: Epoch | None) -> PairBatch:
        both = np.ones((len(batch["words"]), 2), np.bool_)
        return self._hide(batch, np.asarray(batch.get("epoch_masks", both)))

    def batch_hiding(self, request: PairRequest) -> PairBatch:
        return self._hide(self.read(Request(request.rows)), request.targets)

    def _hide(self, batch: Collated, targets: NDArray[np.bool_]) -> PairBatch:
        stored = np.column_stack([batch["modifier_index"], batch["noun_index"]])
        cropped = map(self._crop, self.vocabulary.encode(batch["words"]), stored)
        texts, pairs = zip(*cropped, strict=True)
        positions = np.stack(pairs).astype(np.int64) + 1
        tokens = np.full((len(texts), max(map(len, texts)) + 2), PAD, np.int64)
        for line, text in zip(tokens, texts, strict=True):
            line[: len(text) + 2] = [CLS, *text, SEP]

        hidden = targets.nonzero()[0], positions[targets]
        labels = torch.from_numpy(tokens[hidden])
        tokens[tokens == UNKNOWN] = MASK
        tokens[hidden] = MASK
        inputs = [*map(torch.from_numpy, (tokens, positions, targets)), *self._regions(batch)]
        return PairBatch(PairInputs(*inputs), labels)

    def _crop(
        self, words: list[int], pair: NDArray[np.integer]
    ) -> tuple[list[int], NDArray[np.integer]]:
        """Cut a long text to the words nearest its pair, and find the pair's new positions."""
        if len(words) <= self._max_words:
            return words, pair
        distances = np.abs(np.arange(len(words))[:, None] - pair).min(axis=1)
        kept = np.sort(np.argsort(distances, kind="stable")[: self._max_words])
        return [words[position] for position in kept], np.searchsorted(kept, pair)

    def _regions(self, batch: Collated) -> tuple[Tensor, Tensor, Tensor]:
        """Features, boxes and counts. As in the paper, an ablated region is zeroed, not removed."""
        has_features = batch["features"].shape[2] > 0
        limit = self._max_regions if has_features else 0
        features, boxes = batch["features"][:, :limit].contiguous(), batch["boxes"][:, :limit]
        if has_features:
            boxes = boxes / torch.tensor([batch["width"], batch["height"]] * 2).T[:, None]
        features[:, self._visible_regions :] = boxes[:, self._visible_regions :] = 0
        return features, boxes.contiguous(), batch["row_counts"].clamp(max=limit)

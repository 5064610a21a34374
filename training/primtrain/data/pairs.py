"""Composition items as masked-word batches. Words stay in arrays, and features in the shards."""

from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import torch
from numpy.typing import NDArray
from torch import Tensor

from primschema import Dataset, DatasetError
from primschema.counters import item_keys
from primschema.tables import LOCATION_FIELDS
from primtrain.data.vocabulary import CLS, MASK, PAD, SEP, UNKNOWN, Vocabulary
from primtrain.models import VisualInput

_LOCATION_COLUMNS = ("width", "height", *(field.name for field in LOCATION_FIELDS))


class View(NamedTuple):
    """How much of an item a model is shown."""

    max_tokens: int
    max_regions: int
    visual_input: VisualInput


class PairInputs(NamedTuple):
    """All that a model sees. It answers with a row of logits per target, in row-major order."""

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


class PairBatch(NamedTuple):
    inputs: PairInputs
    labels: Tensor
    """[targets]: the hidden words."""

    def to(self, device: torch.device) -> "PairBatch":
        inputs = PairInputs(*(tensor.to(device, non_blocking=True) for tensor in self.inputs))
        return PairBatch(inputs, self.labels.to(device, non_blocking=True))


class PairRequest(NamedTuple):
    rows: NDArray[np.intp]
    targets: NDArray[np.bool_]


def pair_positions(dataset: Dataset, table: pa.Table) -> NDArray[np.integer]:
    """[items, 2]. All texts share one array, so a stray position would read another item's word."""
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


class PairItems:
    """Some rows of a split. Wherever an axis has length 2, it is the modifier, then the noun."""

    def __init__(
        self, dataset: Dataset, table: pa.Table, vocabulary: Vocabulary, view: View
    ) -> None:
        self.keys = item_keys(table["item_id"].to_pylist())
        self._dataset = dataset
        self._max_words = view.max_tokens - 2
        self._max_regions = view.max_regions
        self._visible_regions = {"none": 0, "image": 1, "all": view.max_regions}[view.visual_input]
        # Taking rows from many chunks would join them again for every batch.
        self._locations = table.select(_LOCATION_COLUMNS).combine_chunks()

        lengths = np.asarray(pc.list_value_length(table["words"]), np.int64)
        self._words = vocabulary.encode(table["words"])
        self._bounds = np.concatenate([[0], lengths.cumsum()])
        self._pairs = pair_positions(dataset, table)
        self.labels: NDArray[np.int32] = self._words[self._bounds[:-1, None] + self._pairs]

    def __len__(self) -> int:
        return len(self.keys)

    def test_batch(self, rows: NDArray[np.intp]) -> PairBatch:
        return self.batch(PairRequest(rows, np.ones((len(rows), 2), np.bool_)))

    def batch(self, request: PairRequest) -> PairBatch:
        rows, targets = request
        texts, pairs = zip(*map(self._text, rows), strict=True)
        positions = np.stack(pairs) + 1
        tokens = np.full((len(rows), max(map(len, texts)) + 2), PAD, np.int64)
        for line, text in zip(tokens, texts, strict=True):
            line[: len(text) + 2] = [CLS, *text.tolist(), SEP]
        tokens[tokens == UNKNOWN] = MASK
        tokens[targets.nonzero()[0], positions[targets]] = MASK

        arrays = (tokens, positions.astype(np.int64), targets, *self._regions(rows))
        labels = torch.from_numpy(self.labels[rows][targets]).long()
        return PairBatch(PairInputs(*map(torch.from_numpy, arrays)), labels)

    def _text(self, row: int) -> tuple[NDArray[np.int32], NDArray[np.integer]]:
        """An item's words and its pair's places. A long text keeps the words nearest the pair."""
        words, pair = self._words[self._bounds[row] : self._bounds[row + 1]], self._pairs[row]
        if len(words) <= self._max_words:
            return words, pair
        distances = np.abs(np.arange(len(words))[:, None] - pair).min(axis=1)
        kept = np.sort(np.argsort(distances, kind="stable")[: self._max_words])
        return words[kept], np.searchsorted(kept, pair)

    def _regions(self, rows: NDArray[np.intp]) -> tuple[NDArray[Any], ...]:
        """Features, boxes and counts. As in the paper, an ablated region is zeroed, not removed."""
        feature_dim = self._dataset.manifest.feature_dim
        locations = self._locations.take(rows).to_pylist() if feature_dim else []
        counts = np.zeros(len(rows), np.int64)
        counts[: len(locations)] = [min(each["row_count"], self._max_regions) for each in locations]
        features = np.zeros((len(rows), counts.max(), feature_dim), np.float16)
        boxes = np.zeros((len(rows), counts.max(), 4), np.float32)
        shown = locations if self._visible_regions else []
        stored = zip(
            shown, self._dataset.features_of(shown), self._dataset.boxes_of(shown), strict=True
        )
        for item, (location, own_features, own_boxes) in enumerate(stored):
            visible = min(counts[item], self._visible_regions)
            features[item, :visible] = own_features[:visible]
            boxes[item, :visible] = own_boxes[:visible] / (
                [location["width"], location["height"]] * 2
            )
        return features, boxes, counts

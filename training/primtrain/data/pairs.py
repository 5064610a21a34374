"""Composition items as masked-word batches. Words stay in arrays, and features in the shards."""

from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import torch
from numpy.typing import NDArray
from torch import Tensor

from primschema import Dataset, DatasetError
from primschema.tables import LOCATION_FIELDS
from primtrain.data.loading import load_batches
from primtrain.data.vocabulary import CLS, MASK, PAD, SEP, UNKNOWN, Vocabulary
from primtrain.hardware import Hardware
from primtrain.models import VisualInput

NOVELTIES = ("seen", "novel", "unseen")

# What decides an item's input, labels and groups. The run format pins both, for fingerprints.
ITEM_COLUMNS = (
    "item_id",
    "media_id",
    "words",
    "modifier",
    "noun",
    "modifier_index",
    "noun_index",
    "novelty",
    "heldout_pairs",
)
MEDIA_COLUMNS = ("features_xxh3", "boxes_xxh3", "width", "height")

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


def read_items(dataset: Dataset, split: str) -> pa.Table:
    """The columns of a split that training reads."""
    table = dataset.items(
        split, list(dict.fromkeys(ITEM_COLUMNS + MEDIA_COLUMNS + _LOCATION_COLUMNS))
    )
    # Such items would be in no group, and so silently in no figure.
    if strange := set(table["novelty"].unique().to_pylist()).difference(NOVELTIES):
        raise DatasetError(
            f"The {split} split of {dataset.root} has items whose novelty is {strange.pop()!r}, "
            f"not one of {', '.join(NOVELTIES)}. Build the dataset again."
        )
    return table


class PairItems:
    """Some rows of a split. Wherever an axis has length 2, it is the modifier, then the noun."""

    def __init__(
        self, dataset: Dataset, table: pa.Table, vocabulary: Vocabulary, view: View
    ) -> None:
        self.ids: pa.ChunkedArray = table["item_id"]
        self._dataset = dataset
        self._max_words = view.max_tokens - 2
        self._max_regions = view.max_regions
        self._visible_regions = {"none": 0, "image": 1, "all": view.max_regions}[view.visual_input]
        # Taking rows from many chunks would join them again for every batch.
        self._locations = table.select(_LOCATION_COLUMNS).combine_chunks()

        self.lengths = np.asarray(pc.list_value_length(table["words"]), np.int64)
        self._words = vocabulary.encode(table["words"])
        self._bounds = np.concatenate([[0], self.lengths.cumsum()])
        self._pairs = np.column_stack(
            [table[name].fill_null(-1).to_numpy() for name in ("modifier_index", "noun_index")]
        )
        self._check_pairs()
        self.labels: NDArray[np.int32] = self._words[self._bounds[:-1, None] + self._pairs]

    def __len__(self) -> int:
        return len(self.ids)

    def batches(
        self, order: NDArray[np.intp], targets: NDArray[np.bool_], size: int, hardware: Hardware
    ) -> Iterator[PairBatch]:
        """The rows in `order`, on the device. `targets` has an entry for each stored row."""
        slices = (order[start : start + size] for start in range(0, len(order), size))
        requests = [PairRequest(rows, targets[rows]) for rows in slices]
        return self.load(requests, hardware)

    def load(self, requests: Sequence[PairRequest], hardware: Hardware) -> Iterator[PairBatch]:
        for batch in load_batches(self.batch, requests, hardware):
            yield batch.to(hardware.device)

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
        for item, location in enumerate(locations):
            if visible := min(counts[item], self._visible_regions):
                size = [location["width"], location["height"]] * 2
                features[item, :visible] = self._dataset.features(location)[:visible]
                boxes[item, :visible] = self._dataset.boxes(location)[:visible] / size
        return features, boxes, counts

    def _check_pairs(self) -> None:
        # All texts share one array, so a stray position would silently read another item's word.
        outside = ((self._pairs < 0) | (self._pairs >= self.lengths[:, None])).any(axis=1)
        faulty = np.flatnonzero(outside | (self._pairs[:, 0] == self._pairs[:, 1]))
        if faulty.size:
            raise DatasetError(
                f"The pair of item {self.ids[faulty[0]]} in {self._dataset.root} is not two of "
                "its words. Build the dataset again."
            )

"""Questions and queries as batches, each with the masks of its epoch."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import Any, ClassVar, Literal, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import torch
from numpy.typing import ArrayLike
from torch import Tensor
from torch.nn.utils.rnn import pad_sequence

from primschema import Dataset, MaskRates
from primschema.counters import item_keys
from primschema.tables import LOCATION_FIELDS
from primtrain.data.draws import Rows, epoch_bits
from primtrain.data.masks import BatchMasks, Hidden, draw_batch_masks, mask_rates
from primtrain.data.vocabulary import MASK, UNKNOWN, Vocabulary

Item = dict[str, Any]

EFFECT_COLUMNS = ("word_effects", "visual_effects")
_COLUMNS = ("item_id", *EFFECT_COLUMNS, *(field.name for field in LOCATION_FIELDS))


class Epoch(NamedTuple):
    """What decides the random parts of a training batch."""

    seed: int
    number: int
    rates: MaskRates | None
    """None draws no masks."""


class Request(NamedTuple):
    rows: Rows
    epoch: Epoch | None = None
    """None when scoring."""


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


class EffectItems(ABC):
    """A split's items. Words stay in Arrow, and features in the shards."""

    task: ClassVar[Literal["vqa", "tvg"]]
    own_columns: ClassVar[tuple[str, ...]]

    def __init__(self, dataset: Dataset, table: pa.Table, vocabulary: Vocabulary) -> None:
        self.keys = item_keys(table["item_id"].to_pylist())
        self.mask_rates = mask_rates(dataset)
        self._dataset = dataset
        tokens = vocabulary.encode(table["words"])
        bounds = np.cumsum([0, *pc.list_value_length(table["words"]).to_numpy()])
        texts = pa.LargeListArray.from_arrays(bounds, np.where(tokens == UNKNOWN, MASK, tokens))
        columns = table.select([*_COLUMNS, *self.own_columns]).append_column("tokens", texts)
        # Taking rows from many chunks would join them again for every batch.
        self._table = columns.combine_chunks()

    def __len__(self) -> int:
        return len(self.keys)

    def test_batch(self, rows: Rows) -> EffectBatch:
        return self.batch(Request(rows))

    def batch(self, request: Request) -> EffectBatch:
        items, epoch = self._table.take(request.rows).to_pylist(), request.epoch
        words = _padded([item["tokens"] for item in items]).long()
        features = _padded(self._dataset.features_of(items))
        counts = torch.tensor([item["row_count"] for item in items])
        masks = None
        if epoch and epoch.rates:
            masks = draw_batch_masks(items, epoch.seed, epoch.number, epoch.rates)
        return self._complete(request, items, [words, features, counts], masks)

    @abstractmethod
    def _complete(
        self, request: Request, items: list[Item], inputs: list[Tensor], masks: BatchMasks | None
    ) -> EffectBatch:
        """Add the labels, and what else the task's models read."""


class Queries(EffectItems):
    """Labels are moments [items, 2], in clips. Training sees a random `window` of a long video."""

    task = "tvg"
    own_columns = ("duration", "start", "end", "moment_clips")

    def __init__(
        self, dataset: Dataset, table: pa.Table, vocabulary: Vocabulary, window: int | None = None
    ) -> None:
        super().__init__(dataset, table, vocabulary)
        self._window = window

    def _complete(
        self, request: Request, items: list[Item], inputs: list[Tensor], masks: BatchMasks | None
    ) -> EffectBatch:
        (words, features, counts), epoch = inputs, request.epoch
        shares = [[item[edge] / item["duration"] for edge in ("start", "end")] for item in items]
        moments = torch.tensor(shares) * counts[:, None]
        if epoch and self._window and features.shape[1] > self._window:
            places = ((counts - self._window).clamp(min=0) + 1).numpy().astype(np.uint64)
            bits = epoch_bits(self.keys[request.rows], epoch.seed, "window", epoch.number)
            offsets = torch.from_numpy((bits % places).astype(np.int64))[:, None]
            seen = torch.arange(len(items))[:, None], offsets + torch.arange(self._window)
            features, counts = features[seen], counts.clamp(max=self._window)
            moments -= offsets
            if masks:
                masks = masks._replace(visual=Hidden(*(flags[seen] for flags in masks.visual)))
        return EffectBatch([words, features, counts], moments, masks)


class Questions(EffectItems):
    """Labels are [items, answers]: the share of an item's annotators who gave each answer."""

    task = "vqa"
    own_columns = ("width", "height", "answers")

    def __init__(
        self, dataset: Dataset, table: pa.Table, vocabulary: Vocabulary, answers: Sequence[str]
    ) -> None:
        super().__init__(dataset, table, vocabulary)
        self._answers = {answer: number for number, answer in enumerate(answers)}

    def _complete(
        self, request: Request, items: list[Item], inputs: list[Tensor], masks: BatchMasks | None
    ) -> EffectBatch:
        # Imported boxes can come with no image size. Their hull then stands in for the image.
        boxes = _padded(self._dataset.boxes_of(items))
        for own, item in zip(boxes, items, strict=True):
            size = [item["width"], item["height"]]
            own /= (torch.tensor(size) if all(size) else own[:, 2:].amax(0).clamp(min=1)).repeat(2)
        labels = np.zeros((len(items), len(self._answers)), np.float32)
        for votes, item in zip(labels, items, strict=True):
            for answer in item["answers"]:
                if answer in self._answers:
                    votes[self._answers[answer]] += 1 / len(item["answers"])
        return EffectBatch([*inputs, boxes], torch.from_numpy(labels), masks)


def _padded(rows: Sequence[ArrayLike]) -> Tensor:
    """With zeros, which is the padding token too."""
    return pad_sequence([torch.as_tensor(row) for row in rows], batch_first=True)

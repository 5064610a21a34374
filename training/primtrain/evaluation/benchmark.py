"""A dataset's scored items, and how predictions for them become figures. It knows no model."""

from abc import ABC, abstractmethod
from collections.abc import Mapping
from typing import Any, ClassVar

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from primschema import Dataset, DatasetError
from primschema.hashing import digest
from primschema.tables import LOCATION_FIELDS
from primtrain.data.fingerprint import Fingerprint
from primtrain.evaluation import Metrics
from primtrain.evaluation.bootstrap import Bootstrap

Tables = dict[str, pa.Table]
"""A table for each group of items that is scored, with a row for each item."""
Scores = dict[str, NDArray[np.float64]]
"""Each item's score by each measure; NaN where the measure leaves the item out."""


class Benchmark(ABC):
    # What decides an item's input, labels and groups. The run format pins both, for fingerprints.
    item_columns: ClassVar[tuple[str, ...]]
    media_columns: ClassVar[tuple[str, ...]] = ("features_xxh3", "boxes_xxh3", "width", "height")
    other_columns: ClassVar[tuple[str, ...]] = ()
    media_noun: ClassVar[str] = "images"
    measures: ClassVar[tuple[str, ...]]
    """The main ones, the foremost first."""

    def __init__(self, dataset: Dataset) -> None:
        self.dataset = dataset
        columns = ("text_id", *self.item_columns, *self.media_columns, *self.other_columns)
        columns += tuple(field.name for field in LOCATION_FIELDS)
        self.splits = {
            split: dataset.items(split, list(dict.fromkeys(columns)))
            for split in dataset.manifest.splits
        }
        self.train = self.splits["train"]
        if not self.train.num_rows:
            raise DatasetError(f"{dataset.root} has no training items. Build it from more data.")
        self.fingerprints = {
            split: Fingerprint.of(table, self.item_columns, self.media_columns)
            for split, table in self.splits.items()
        }
        self.digest = digest({split: each.items for split, each in self.fingerprints.items()})
        """Of all the items. Those of train count too, as they decide what is novel."""
        self.groups = self._groups()

    @abstractmethod
    def score(self, items: pa.Table, predictions: pa.Table) -> Scores: ...

    @abstractmethod
    def blind(self, items: pa.Table) -> pa.Table:
        """The baseline's predictions: the best one answer, by the training labels alone."""

    @abstractmethod
    def read_prediction(self, row: Mapping[str, Any]) -> dict[str, Any]:
        """Check a row of someone's file, and keep what `score` reads. Raises ValueError."""

    def item_scores(self, predictions: Tables) -> Tables:
        """Each item's ids and its score by every measure, the baseline's among them."""
        tables = {}
        for group, predicted in predictions.items():
            items = self.groups[group]
            tables[group] = items.select(["item_id", "media_id"])
            if items.num_rows:
                scores, blind = self.score(items, predicted), self.score(items, self.blind(items))
                scores |= {f"baseline_{name}": values for name, values in blind.items()}
                for name, values in scores.items():
                    tables[group] = tables[group].append_column(name, pa.array(values))
        return tables

    def metrics(self, predictions: Tables, scores: Tables | None = None) -> Metrics:
        """`scores` are their `item_scores`, from a caller that has them already."""
        scores = scores or self.item_scores(predictions)
        return {group: self._figures(table) for group, table in scores.items()}

    def _groups(self) -> Tables:
        return {split: table for split, table in self.splits.items() if split != "train"}

    def _figures(self, scores: pa.Table) -> dict[str, float]:
        if not scores.num_rows:
            return {"items": 0}
        bootstrap = Bootstrap.of(scores)
        figures: dict[str, float] = {"items": scores.num_rows, self.media_noun: bootstrap.images}
        for name in scores.column_names[2:]:
            figures |= bootstrap.mean(name, scores[name].to_numpy())
        return figures

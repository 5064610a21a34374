"""The items of a dataset that are scored, and how predictions for them become metrics."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Mapping
from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from primschema import Dataset, DatasetError
from primschema._shared.table_files import Columns
from primschema.hashing import digest
from primschema.tables import LOCATION_FIELDS
from primschema.tasks import VALIDATION_SPLITS
from primtrain.data.fingerprint import Fingerprint
from primtrain.evaluation import Metrics, Rows
from primtrain.evaluation.bootstrap import figures_of
from primtrain.evaluation.prediction_columns import columns_with

VALIDATION_GROUPS = (*VALIDATION_SPLITS, "val_seen", "val_novel", "val_retrieval")
"""The groups of items on which settings may be chosen."""

Tables = dict[str, pa.Table]
"""A table for each group of items that is scored, with a row for each item."""
Predict = Callable[[str], pa.Table]
"""Gives the predictions for a group, by its name."""
Scores = dict[str, NDArray[np.float64]]
"""Each item's score by each measure. It is NaN where the measure does not apply to the item."""


class Benchmark(ABC):
    """Scores predictions. It never sees a model, so it can score the predictions of any.

    Attributes:
        splits: The items of each split.
        groups: The items that are scored together. By default, each split but train is a group.
        digest: Identifies all the items. It includes train, which decides what counts as novel.
    """

    # Runs store fingerprints of these two lists of columns, so neither can change.
    item_columns: tuple[str, ...]
    """The columns that decide an item's text, labels and group."""
    media_columns: tuple[str, ...] = ("features_xxh3", "boxes_xxh3", "width", "height")
    other_columns: tuple[str, ...] = ()
    """Further columns to load."""
    media_noun: str = "images"
    measures: tuple[str, ...]
    """The main measures, starting with the most important."""
    prediction_columns: Columns = columns_with({})
    """The titles that a file of predictions may give its ids and fields."""
    shown_beside: tuple[str, ...] = ()
    """The metrics that a short table shows beside the first measure, where they are defined."""
    internal_columns: tuple[str, ...] = ()
    """The columns of our own predictions that are not written to a predictions file."""
    has_sensitivity_test: bool = False

    def __init__(self, dataset: Dataset) -> None:
        self.dataset = dataset
        self.splits = self._read_splits()
        self.fingerprints = {
            split: Fingerprint.of(table, self._fingerprinted(table), self.media_columns)
            for split, table in self.splits.items()
        }
        self.digest = digest({split: each.items for split, each in self.fingerprints.items()})
        self.groups = self._groups()

    @property
    def train(self) -> pa.Table:
        return self.splits["train"]

    @abstractmethod
    def score(self, items: pa.Table, predictions: pa.Table) -> Scores: ...

    @abstractmethod
    def read_prediction(self, row: Mapping[str, Any]) -> dict[str, Any]:
        """Check a row of a predictions file, and keep what `score` reads. Raises ValueError."""

    def doubts(self, items: pa.Table, predictions: pa.Table) -> Iterator[str]:
        """Warnings about a file's predictions for one group, such as their being in other units."""
        return iter(())

    def as_written(self, predictions: pa.Table) -> pa.Table:
        """The part of our own predictions that goes into a predictions file."""
        return predictions.select(
            [name for name in predictions.column_names if name not in self.internal_columns]
        )

    def baseline(self, items: pa.Table) -> pa.Table | None:
        """The predictions of a baseline that always gives the answer that does best on train."""
        return None

    def example_predictions(self, items: pa.Table) -> pa.Table | None:
        """Any predictions that give every metric which a model's could, if the task knows such."""
        return self.baseline(items)

    def can_validate(self) -> bool:
        """Whether val has items that can choose a checkpoint."""
        return bool(self.groups.get("val"))

    def leave_out_tests(self) -> None:
        """Score only the groups on which settings may be chosen."""
        self.groups = {name: self.groups[name] for name in self.groups if name in VALIDATION_GROUPS}
        if not any(self.groups.values()):
            raise DatasetError(f"{self.dataset.root} has no validation items to score.")

    def summary(self, items: pa.Table, predictions: pa.Table) -> dict[str, float]:
        """The main measures with no intervals, which is quick enough for every epoch."""
        scores = self.score(items, predictions)
        return {name: float(scores[name].mean()) for name in self.measures}

    def item_scores(self, predictions: Tables) -> Tables:
        """Each item's ids, its score by every measure, and the baseline's scores."""
        tables = {}
        for group, predicted in predictions.items():
            items = self.groups[group]
            tables[group] = items.select(["item_id", "media_id"])
            if not items.num_rows:
                continue
            scores = self.score(items, predicted)
            if (baseline := self.baseline(items)) is not None:
                scores |= {f"baseline_{n}": each for n, each in self.score(items, baseline).items()}
            for name, values in scores.items():
                tables[group] = tables[group].append_column(name, pa.array(values))
        return tables

    def metrics(self, predictions: Tables, scores: Tables | None = None) -> Metrics:
        """Each group's means, with intervals. Pass `item_scores` if they are already computed."""
        scores = scores or self.item_scores(predictions)
        return {group: self._figures(table) for group, table in scores.items()}

    def report(
        self, final: Tables, scores: Tables, pretrained: Tables | None
    ) -> tuple[Metrics, Rows | None]:
        """The content of metrics.json, and of pairs.csv if the task has one.

        `pretrained` holds the predictions of the model before it trained on episodes.
        """
        return self.metrics(final, scores), None

    def _read_splits(self) -> Tables:
        dataset = self.dataset
        columns = ("text_id", *self.item_columns, *self.media_columns, *self.other_columns)
        columns += tuple(field.name for field in LOCATION_FIELDS)
        splits = {
            name: dataset.items(name, list(dict.fromkeys(columns))) for name in dataset.splits
        }
        if not splits.get("train"):
            raise DatasetError(f"{dataset.root} has no training items. Build it from more data.")
        return splits

    def _fingerprinted(self, items: pa.Table) -> tuple[str, ...]:
        """`item_columns`, and any newer column of labels that these items make use of."""
        return self.item_columns

    def _groups(self) -> Tables:
        return {split: table for split, table in self.splits.items() if split != "train"}

    def _figures(self, scores: pa.Table) -> dict[str, float]:
        return figures_of(scores, self.media_noun)

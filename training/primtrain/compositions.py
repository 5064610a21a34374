"""The composition task: which items train a model, which choose it, and which score it."""

import pyarrow.compute as pc
from torch import nn

from primschema import Dataset, DatasetError
from primtrain.data.fingerprint import Fingerprint
from primtrain.data.pairs import (
    ITEM_COLUMNS,
    MEDIA_COLUMNS,
    NOVELTIES,
    PairItems,
    View,
    read_items,
)
from primtrain.data.vocabulary import UNKNOWN, Vocabulary
from primtrain.evaluation import PRETRAINED, Metrics, Rows
from primtrain.evaluation.figures import Predictions, Scorer, most_frequent_answers
from primtrain.evaluation.predictions import predict
from primtrain.hardware import Hardware
from primtrain.loop import Validation

Answers = dict[str, Predictions]
"""One model's predictions, for each group of items that is scored."""


class CompositionTask:
    """Predict a caption's masked modifier and noun. The vocabulary defaults to that of train."""

    def __init__(
        self, dataset: Dataset, view: View, hardware: Hardware, vocabulary: Vocabulary | None = None
    ) -> None:
        tables = {split: read_items(dataset, split) for split in ("train", "val", "test")}
        if not tables["train"].num_rows:
            raise DatasetError(f"{dataset.root} has no training items. Build it from more images.")
        self.fingerprints = {
            split: Fingerprint.of(table, ITEM_COLUMNS, MEDIA_COLUMNS)
            for split, table in tables.items()
        }
        self.vocabulary = vocabulary or Vocabulary.from_texts(tables["train"]["words"])
        self.train = PairItems(dataset, tables["train"], self.vocabulary, view)
        self._hardware = hardware

        novelty = pc.field("novelty")
        groups = {
            # A novel item must have no say in the choice of a checkpoint.
            "val": tables["val"].filter(novelty != "novel"),
            **{f"test_{name}": tables["test"].filter(novelty == name) for name in NOVELTIES},
        }
        self._items = {
            group: PairItems(dataset, table, self.vocabulary, view)
            for group, table in groups.items()
        }
        baseline = most_frequent_answers(self.train.labels)
        self._scorers = {
            group: Scorer(table, self._items[group].labels, baseline)
            for group, table in groups.items()
        }

    def validation(self) -> Validation | None:
        """None if val has no label that a model could get right."""
        if (self._items["val"].labels == UNKNOWN).all():
            return None
        return Validation(self._validate, "cross_entropy")

    def answers(self, model: nn.Module) -> Answers:
        return {group: self._predict(model, group) for group in self._items}

    def metrics(self, final: Answers, pretrained: Answers | None = None) -> Metrics:
        metrics = {group: scorer.overall(final[group]) for group, scorer in self._scorers.items()}
        for group, before in (pretrained or {}).items():
            metrics[group] |= self._scorers[group].changes(before, final[group])
            metrics[PRETRAINED + group] = self._scorers[group].overall(before)
        return metrics

    def by_pair(self, final: Answers, pretrained: Answers | None = None) -> Rows:
        stages = {"": final, PRETRAINED: pretrained} if pretrained else {"": final}
        return [
            {"split": prefix + group} | row
            for prefix, answers in stages.items()
            for group in ("test_novel", "test_seen")
            for row in self._scorers[group].by_pair(answers[group])
        ]

    def _validate(self, model: nn.Module) -> dict[str, float]:
        figures = self._scorers["val"].overall(self._predict(model, "val"))
        return {name: figures[name] for name in ("cross_entropy", "accuracy", "both_accuracy")}

    def _predict(self, model: nn.Module, group: str) -> Predictions:
        return predict(model, self._items[group], self._hardware, f"scoring {group}")

"""The composition task: which items train a model, which choose it, and which score it."""

from typing import Any

import pyarrow.compute as pc
from torch import nn

from primschema import Dataset, DatasetError
from primschema.support.console import warn
from primtrain.data.fingerprint import Fingerprint
from primtrain.data.pairs import CONTENT_COLUMNS, NOVELTIES, PairItems, read_items
from primtrain.data.vocabulary import UNKNOWN, Vocabulary
from primtrain.evaluation import Metrics
from primtrain.evaluation.pairs import most_frequent_answers, predict, summarise
from primtrain.hardware import Hardware
from primtrain.loop import Validation
from primtrain.objectives import Objective, find_method


class CompositionTask:
    """Predict a caption's masked modifier and noun. The vocabulary defaults to that of train."""

    def __init__(
        self,
        dataset: Dataset,
        max_tokens: int,
        max_regions: int,
        hardware: Hardware,
        vocabulary: Vocabulary | None = None,
    ) -> None:
        tables = {split: read_items(dataset, split) for split in ("train", "val", "test")}
        if not tables["train"].num_rows:
            raise DatasetError(f"{dataset.root} has no training items. Build it from more images.")
        self.fingerprints = {
            split: Fingerprint.of(table, CONTENT_COLUMNS) for split, table in tables.items()
        }
        self.vocabulary = vocabulary or Vocabulary.from_texts(tables["train"]["words"])
        self._hardware = hardware

        novelty = pc.field("novelty")
        groups = {
            "train": tables["train"],
            # A novel item must have no say in the choice of a checkpoint.
            "val": tables["val"].filter(novelty != "novel"),
            **{f"test_{name}": tables["test"].filter(novelty == name) for name in NOVELTIES},
        }
        self._scored = {
            name: PairItems(dataset, table, self.vocabulary, max_tokens, max_regions)
            for name, table in groups.items()
        }
        self.train = self._scored.pop("train")
        self._baseline = most_frequent_answers(self.train.labels)

    def objective(self, method: str, batch_size: int, seed: int) -> Objective[Any]:
        return find_method(method)(self.train, batch_size, seed, self._hardware)

    def validation(self) -> Validation | None:
        if (self._scored["val"].labels == UNKNOWN).all():
            warn("val has no item that can choose a checkpoint, so the last epoch is kept.")
            return None
        return Validation(lambda model: self._score(model, "val"), "cross_entropy")

    def score(self, model: nn.Module) -> Metrics:
        return {group: self._score(model, group) for group in self._scored}

    def _score(self, model: nn.Module, group: str) -> dict[str, float]:
        items = self._scored[group]
        predictions = predict(model, items, self._hardware, f"scoring {group}")
        return summarise(items.labels, predictions, self._baseline)

"""Scores for choosing the true text among false ones, as fractions."""

import math
from collections.abc import Iterator, Mapping, Sequence
from functools import cached_property
from pathlib import Path
from statistics import fmean
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from primschema import Dataset, DatasetError, PrimError
from primschema._shared.table_files import read_table
from primschema.choices import credits_without_images, read_choices
from primtrain.evaluation import Metrics
from primtrain.evaluation.benchmark import Benchmark, Scores, Tables
from primtrain.evaluation.bootstrap import distinct_measures
from primtrain.evaluation.prediction_columns import columns_with

NOVELTIES = ("seen", "novel", "unseen")


class ChoiceBenchmark(Benchmark):
    """Predictions have `scores`, one for each of the item's `choices`, or else its `choice`.

    The items are those of `read_choices`. Training items are not read.
    """

    item_columns = ("item_id", "media_id", "choices", "true_choice", "kind", "novelty")
    media_columns = ()
    measures = ("accuracy",)
    prediction_columns = columns_with(
        {"scores": ("scores",), "choice": ("choice",)}, media_ids=("image_id",), lists=("scores",)
    )

    def __init__(self, dataset: Dataset, negatives: str | None = None) -> None:
        self._negatives = negatives
        super().__init__(dataset)
        kinds = {kind for table in self.splits.values() for kind in table["kind"].to_pylist()}
        self._kinds = distinct_measures(filter(None, kinds))

    @classmethod
    def can_read(cls, predictions: Path, titles: Sequence[str]) -> bool:
        """Whether a file has the columns of choices. If it has faults, reading it reports them."""
        try:
            read_table(predictions, cls.prediction_columns.renamed(titles))
        except PrimError:
            return False
        return True

    def _read_splits(self) -> Tables:
        dataset = self.dataset
        names = (split for split in dataset.splits if split != "train")
        splits = {split: read_choices(dataset, split, self._negatives) for split in names}
        if not any(splits.values()):
            raise DatasetError(f"{dataset.root} has no choices to score, outside its train split.")
        return splits

    def _groups(self) -> Tables:
        """Each split, and then its seen, novel and unseen pairs."""
        groups: Tables = {}
        for split, items in self.splits.items():
            parts = {f"{split}_{n}": items.filter(pc.field("novelty") == n) for n in NOVELTIES}
            groups |= {name: part for name, part in {split: items, **parts}.items() if part}
        return groups

    def score(self, items: pa.Table, predictions: pa.Table) -> Scores:
        """An item is right if its true text scores above every other. A tie is wrong."""
        rows = zip(items.to_pylist(), predictions.to_pylist(), strict=True)
        margins = np.array([_margin(item, prediction) for item, prediction in rows])
        accuracy = (margins > 0).astype(np.float64)
        return {
            **self._by_kind("accuracy", accuracy, items),
            "tied": (margins == 0).astype(np.float64),
        }

    def item_scores(self, predictions: Tables) -> Tables:
        """With chance and the blind baselines, in place of a baseline from training."""
        tables = super().item_scores(predictions)
        for group, table in tables.items():
            items = self.groups[group]
            baselines = {"chance": 1 / pc.list_value_length(items["choices"]).to_numpy()}
            ids, blind = self._blind_credits
            places = pc.index_in(items["item_id"], ids).to_numpy()
            for name, credits in blind.items():
                baselines |= self._by_kind(f"blind_{name}", credits[places], items)
            for name, values in baselines.items():
                table = table.append_column(name, pa.array(values))
            tables[group] = table
        return tables

    @cached_property
    def _blind_credits(self) -> tuple[pa.Array, Scores]:
        """The ids of all the items, and what each baseline earns on them."""
        items = pa.concat_tables(self.splits.values())
        return items["item_id"].combine_chunks(), credits_without_images(self.dataset, items)

    def metrics(self, predictions: Tables, scores: Tables | None = None) -> Metrics:
        metrics = super().metrics(predictions, scores)
        for group, figures in metrics.items():
            kinds = self.groups[group]["kind"].to_pylist()
            counts = {
                name: kinds.count(kind) for kind, name in self._kinds.items() if kind in kinds
            }
            figures |= {f"items/{name}": count for name, count in counts.items()}
            if "accuracy_without_add" in figures:
                figures["items_without_add"] = sum(not _is_addition(kind) for kind in kinds)
            if counts:
                figures["mean_of_kinds"] = fmean(figures[f"accuracy/{name}"] for name in counts)
        return metrics

    def _by_kind(self, measure: str, values: np.ndarray[Any, Any], items: pa.Table) -> Scores:
        kinds = np.array(items["kind"].fill_null("").to_pylist(), object)
        subsets = {f"/{name}": kinds == kind for kind, name in self._kinds.items()}
        if any(map(_is_addition, self._kinds)):
            subsets["_without_add"] = np.array([not _is_addition(kind) for kind in kinds])
        return {measure: values} | {
            measure + suffix: np.where(inside, values, np.nan)
            for suffix, inside in subsets.items()
            if inside.any()
        }

    def read_prediction(self, row: Mapping[str, Any]) -> dict[str, Any]:
        scores, choice = row.get("scores"), row.get("choice")
        if scores in (None, "") and isinstance(choice, str):
            return {"scores": None, "choice": choice.strip()}
        if not (isinstance(scores, list) and all(map(_is_finite, scores))):
            raise ValueError(
                "it needs `scores`, a finite number for each of its item's `choices`, or else the "
                "chosen text as `choice`"
            )
        return {"scores": list(map(float, scores)), "choice": None}

    def doubts(self, items: pa.Table, predictions: pa.Table) -> Iterator[str]:
        """The true text is shuffled, so a model that prefers the first text has another order."""
        scored = [each for each in predictions["scores"].to_pylist() if each]
        first = sum(each[0] > max(each[1:], default=math.inf) for each in scored)
        if first > len(scored) / 2 + 2 * math.sqrt(len(scored)):
            yield (
                f"the first score is the highest in {first:,} of {len(scored):,} items. Give the "
                "scores in the order of `choices`, in which the true text is not always first."
            )


def _is_addition(kind: str | None) -> bool:
    """Where the false text is the longer one, length alone may solve the item."""
    return (kind or "").startswith("add_")


def _is_finite(score: object) -> bool:
    """Unlike `math.isfinite`, this takes an integer of any size."""
    return isinstance(score, int | float) and not isinstance(score, bool) and abs(score) < 1e308


def _margin(item: Mapping[str, Any], prediction: Mapping[str, Any]) -> float:
    """The true text's score, less the best of the others."""
    choices, scores = item["choices"], prediction["scores"]
    where = f"The prediction for item {item['item_id']} (on {item['media_id']!r:.50})"
    if scores is None:
        scores = [float(text.strip() == prediction["choice"]) for text in choices]
        if not prediction["choice"]:
            return -1
        if not any(scores):
            raise PrimError(
                f"{where} is {prediction['choice']!r:.80}, which is none of its `choices`. Give "
                "the chosen text itself."
            )
    if len(scores) != len(choices):
        raise PrimError(f"{where} has {len(scores)} scores, for {len(choices)} choices.")
    others = list(scores)
    return float(others.pop(item["true_choice"]) - max(others))

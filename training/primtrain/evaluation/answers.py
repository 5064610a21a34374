"""Scores for question answering, as fractions."""

import re
from collections.abc import Mapping, Sequence
from functools import cached_property, lru_cache
from statistics import harmonic_mean
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from primtrain.data.masks import EFFECT_COLUMNS
from primtrain.evaluation import Metrics
from primtrain.evaluation.benchmark import Benchmark, Scores, Tables
from primtrain.evaluation.normalisation import canonical

_QUORUM = 3
_NUMBER_WORDS = ("zero", "one", "two", "three", "four", "five", "six", "seven", "eight", "nine")
_DIGITS = {word: str(n) for n, word in enumerate((*_NUMBER_WORDS, "ten"))} | {"none": "0"}
_JOINING = re.compile(r"'|(?<=\d),(?=\d)|\.(?!\d)")
_SEPARATING = re.compile(r'[;/\[\]"{}()=+\\_\-><@`,?!]')


class AnswerBenchmark(Benchmark):
    """Predictions have the column `answer`."""

    item_columns = ("item_id", "media_id", "words", "answers", "family")
    other_columns = ("xpos", *EFFECT_COLUMNS)
    measures = ("accuracy",)
    has_sensitivity_test = True

    @cached_property
    def answers(self) -> list[str]:
        """The training answers, the commonest first. Ties are in alphabetical order."""
        tally = pc.value_counts(pc.list_flatten(self.train["answers"])).to_pylist()
        tally.sort(key=lambda entry: (-entry["counts"], entry["values"]))
        return [entry["values"] for entry in tally]

    @cached_property
    def _family_measures(self) -> dict[str, str]:
        """The name of each question family's measure.

        A family called `x_low` gets a trailing underscore, or it would clash with `x`'s interval.
        """
        columns = (items["family"].unique().to_pylist() for items in self.splits.values())
        measures: dict[str, str] = {}
        taken: set[str] = set()
        for family in sorted({family for column in columns for family in column if family}):
            name = f"accuracy/{family}"
            while taken & (names := {name, f"{name}_low", f"{name}_high"}):
                name += "_"
            measures[family] = name
            taken |= names
        return measures

    def score(self, items: pa.Table, predictions: pa.Table) -> Scores:
        answers = predictions["answer"].to_pylist(), items["answers"].to_pylist()
        accuracy = np.fromiter(map(answer_accuracy, *answers), np.float64)
        families = np.array(items["family"].to_pylist(), object)
        return {"accuracy": accuracy} | {
            self._family_measures[family]: np.where(families == family, accuracy, np.nan)
            for family in sorted(set(filter(None, families)))
        }

    def baseline(self, items: pa.Table) -> pa.Table:
        return pa.table({"answer": self.answers[:1] * items.num_rows})

    def read_prediction(self, row: Mapping[str, Any]) -> dict[str, Any]:
        answer = row.get("answer")
        if isinstance(answer, bool):
            answer = "yes" if answer else "no"
        if isinstance(answer, float) and answer.is_integer():
            answer = int(answer)
        if not isinstance(answer, str | int):
            raise ValueError("it needs an `answer`, as text")
        return {"answer": str(answer).strip().lower()}

    def metrics(self, predictions: Tables, scores: Tables | None = None) -> Metrics:
        metrics = super().metrics(predictions, scores)
        both = [metrics.get(split, {}).get("accuracy") for split in ("test", "closure")]
        if None not in both:
            metrics["closure"]["harmonic_mean"] = float(harmonic_mean([a or 0 for a in both]))
        return metrics


def answer_accuracy(predicted: str, given: Sequence[str]) -> float:
    """An exact match, or with several annotators the VQA challenge's soft accuracy.

    That is min(matches / 3, 1), averaged over every way of leaving one annotator out.
    """
    if (annotators := len(given)) == 1:
        return float(canonical(predicted) == canonical(given[0]))
    matches = list(map(_vqa_normalised, given)).count(_vqa_normalised(predicted))
    quorum = min(_QUORUM, annotators - 1)
    without_a_match, without_another = (min(n / quorum, 1) for n in (matches - 1, matches))
    return (matches * without_a_match + (annotators - matches) * without_another) / annotators


@lru_cache(maxsize=2**16)
def _vqa_normalised(answer: str) -> str:
    """Remove punctuation and articles, and write small numbers as digits."""
    words = _SEPARATING.sub(" ", _JOINING.sub("", canonical(answer))).split()
    return " ".join(_DIGITS.get(word, word) for word in words if word not in ("a", "an", "the"))

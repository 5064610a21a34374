"""Scores for question answering, as fractions."""

import math
import unicodedata
from collections.abc import Mapping, Sequence
from functools import cached_property
from statistics import harmonic_mean
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from primtrain.data.masks import EFFECT_COLUMNS
from primtrain.evaluation import Metrics
from primtrain.evaluation.benchmark import Benchmark, Scores, Tables
from primtrain.evaluation.bootstrap import distinct_measures
from primtrain.evaluation.normalisation import canonical, plain_answer
from primtrain.evaluation.prediction_columns import columns_with
from primtrain.evaluation.vqa_accuracy import challenge_accuracy, lenient_accuracy

_ALTERNATIVE = "alternative_answer"


class AnswerBenchmark(Benchmark):
    """Predictions have the column `answer`."""

    item_columns = ("item_id", "media_id", "words", "answers", "family")
    other_columns = ("xpos", _ALTERNATIVE, *EFFECT_COLUMNS)
    measures = ("accuracy",)
    prediction_columns = columns_with(
        {"answer": ("answer", "prediction")},
        text_ids=("question_id", "qid"),
        media_ids=("image_id",),
    )
    has_sensitivity_test = True

    @cached_property
    def answers(self) -> list[str]:
        """The training answers, the commonest first. Ties are in alphabetical order."""
        tally = pc.value_counts(pc.list_flatten(self.train["answers"])).to_pylist()
        tally.sort(key=lambda entry: (-entry["counts"], entry["values"]))
        return [entry["values"] for entry in tally]

    @cached_property
    def _known_answers(self) -> frozenset[str]:
        return frozenset(map(canonical, self.answers))

    @cached_property
    def _family_measures(self) -> dict[str, str]:
        columns = (items["family"].unique().to_pylist() for items in self.splits.values())
        names = distinct_measures({family for column in columns for family in column if family})
        return {family: f"accuracy/{name}" for family, name in names.items()}

    def score(self, items: pa.Table, predictions: pa.Table) -> Scores:
        predicted, given = predictions["answer"].to_pylist(), items["answers"].to_pylist()
        accuracy = np.fromiter(map(self._accuracy, predicted, given), np.float64)
        lenient = np.fromiter(map(self._lenient_accuracy, predicted, given), np.float64)
        families = np.array(items["family"].to_pylist(), object)
        scores = {"accuracy": accuracy, "lenient_accuracy": lenient}
        scores |= self._by_family(accuracy, families, among=families)

        others = items[_ALTERNATIVE].to_pylist() if _ALTERNATIVE in items.column_names else []
        if any(ambiguous := [other not in (None, "") for other in others]):
            # As in GLT's evaluation, the other reading's answer takes the place of the first.
            alternative = accuracy.copy()
            for row in np.flatnonzero(ambiguous):
                alternative[row] = self._accuracy(predicted[row], [plain_answer(str(others[row]))])
            found = self._by_family(alternative, families, among=families[ambiguous])
            scores["alternative_accuracy"] = alternative
            scores |= {f"alternative_{name}": values for name, values in found.items()}
        return scores

    def _accuracy(self, predicted: str, given: Sequence[str]) -> float:
        if not predicted.strip():
            return 0
        if len(given) > 1:
            return challenge_accuracy(predicted, given)
        predicted, (truth,) = self._respelled(predicted, given)
        return float(predicted == truth)

    def _lenient_accuracy(self, predicted: str, given: Sequence[str]) -> float:
        return lenient_accuracy(*self._respelled(predicted, given)) if predicted.strip() else 0

    def _respelled(self, predicted: str, given: Sequence[str]) -> tuple[str, list[str]]:
        """A training answer is taken at its word, as a corpus may tell "true" from "yes"."""
        predicted = canonical(predicted).lower()
        respell = canonical if predicted in self._known_answers else plain_answer
        return respell(predicted), list(map(respell, given))

    def _by_family(
        self, values: NDArray[np.float64], families: NDArray[Any], among: NDArray[Any]
    ) -> Scores:
        return {
            self._family_measures[family]: np.where(families == family, values, np.nan)
            for family in sorted(set(filter(None, among)))
        }

    def baseline(self, items: pa.Table) -> pa.Table:
        return pa.table({"answer": self.answers[:1] * items.num_rows})

    def read_prediction(self, row: Mapping[str, Any]) -> dict[str, Any]:
        answer = row.get("answer")
        if isinstance(answer, bool):
            answer = "yes" if answer else "no"
        if isinstance(answer, float) and math.isfinite(answer):
            answer = int(answer) if answer.is_integer() else str(answer)
        if not isinstance(answer, str | int):
            raise ValueError("it needs an `answer`, as text")
        return {"answer": unicodedata.normalize("NFC", str(answer).strip())}

    def metrics(self, predictions: Tables, scores: Tables | None = None) -> Metrics:
        metrics = super().metrics(predictions, scores)
        both = [metrics.get(split, {}).get("accuracy") for split in ("test", "closure")]
        if None not in both:
            metrics["closure"]["harmonic_mean"] = float(harmonic_mean([a or 0 for a in both]))
        return metrics

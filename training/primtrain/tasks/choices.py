"""Choose the true caption among false ones. It scores models, and has none to train."""

from typing import Any, NoReturn

from primschema import Dataset, PrimError
from primschema.tasks import CHOICES
from primtrain.evaluation.choices import ChoiceBenchmark
from primtrain.tasks.base import BaseTask


class ChoiceTask(BaseTask[ChoiceBenchmark, Any]):
    format = CHOICES
    metric = criterion = ChoiceBenchmark.measures[0]
    methods = ()

    def benchmark(self, dataset: Dataset) -> ChoiceBenchmark:
        return ChoiceBenchmark(dataset)

    def _refuse(self, *_: object, **__: object) -> NoReturn:
        raise PrimError(
            "A choices dataset tests a model, and trains none. Score one on it with "
            "`primtrain zero-shot`, or its predictions with `primtrain score`."
        )

    models = property(_refuse)
    batcher = predict_batch = _refuse

"""Scores for a user's own task, from the function that the user wrote."""

from collections.abc import Callable, Mapping
from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import ArrayLike

from primschema import Dataset, DatasetError, PrimError, TaskFormat
from primschema.tables import LOCATION_FIELDS
from primtrain.evaluation.benchmark import Benchmark, Scores


class CustomBenchmark(Benchmark):
    media_columns = ("features_xxh3", "boxes_xxh3")

    def __init__(
        self,
        dataset: Dataset,
        task: TaskFormat,
        metric: str,
        score: Callable[[pa.Table, pa.Table], Mapping[str, ArrayLike]],
    ) -> None:
        if missing := [name for name in task.schema.names if name not in dataset.schema.names]:
            raise DatasetError(
                f"{dataset.root} has no column {missing[0]!r}, which the task {task.name!r} "
                "declares. Build it again."
            )
        # The model may read any column, so all of them go into the fingerprint.
        locations = {field.name for field in LOCATION_FIELDS}
        self.item_columns = tuple(name for name in dataset.schema.names if name not in locations)
        self.media_noun = f"{task.medium}s"
        self.measures = (metric,)
        self._score = score
        super().__init__(dataset)

    def score(self, items: pa.Table, predictions: pa.Table) -> Scores:
        given = self._score(items, predictions)
        scores = {name: np.asarray(values, np.float64) for name, values in given.items()}
        for name, values in scores.items():
            if values.shape != (items.num_rows,) or np.isinf(values).any():
                raise PrimError(
                    f"The task's `score` must give {name!r} as one finite number for each of the "
                    f"{items.num_rows:,} items, but gave shape {values.shape}."
                )
        (metric,) = self.measures
        if metric not in scores:
            raise PrimError(f"The task's metric is {metric!r}, but its scores are {list(scores)}.")
        # Leaving such items out would flatter a model that fails on them.
        if (missing := np.flatnonzero(np.isnan(scores[metric]))).size:
            raise PrimError(
                f"The {metric} of item {items['item_id'][missing[0]]} is NaN. Check its label and "
                "its prediction."
            )
        return scores

    def read_prediction(self, row: Mapping[str, Any]) -> dict[str, Any]:
        """A CSV file holds only text, so a value is cast to the type of the column of its name."""
        prediction, schema = dict(row), self.dataset.schema
        for name in prediction.keys() & set(schema.names):
            kind = schema.field(name).type
            if isinstance(row[name], str):
                try:
                    prediction[name] = pa.scalar(row[name].strip()).cast(kind).as_py()
                except pa.ArrowException:
                    raise ValueError(f"its `{name}` is not of the type {kind}") from None
        if not prediction:
            raise ValueError("it holds no prediction")
        return prediction

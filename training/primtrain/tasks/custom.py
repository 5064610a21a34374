"""The class that users subclass to add a task of their own."""

from abc import abstractmethod
from collections.abc import Mapping
from functools import partial
from types import MappingProxyType
from typing import Any

import pyarrow as pa
from numpy.typing import ArrayLike
from torch import Tensor, nn

from primschema import Dataset, PrimError
from primtrain.data.plain_batches import PlainBatch, PlainBatcher, tensor_types
from primtrain.data.vocabulary import Vocabulary
from primtrain.evaluation.custom import CustomBenchmark
from primtrain.models.config import SHAPE_DEFAULTS, ModelConfig
from primtrain.models.preset import Preset
from primtrain.objectives import Method
from primtrain.objectives.supervised import Supervised
from primtrain.settings import RunSettings
from primtrain.tasks.base import BaseTask

_DEFAULT_SHAPE = SHAPE_DEFAULTS | {"width": 64, "dropout": 0.0}
_OPTIMISATION = (
    "epochs",
    "batch_size",
    "learning_rate",
    "weight_decay",
    "clip_norm",
    "schedule",
    "patience",
)


class Task(BaseTask[CustomBenchmark, PlainBatch]):
    """A task of your own. Subclass it, and pass the subclass to `register_task`.

    Set `format`, `model` and `metric`, and write `loss`, `predict` and `score`. The trainer then
    shuffles, batches, saves, resumes and computes intervals, as it does for the built-in tasks.

    A batch is the dict that `collate` makes, on the model's device. It holds `features`, `boxes`
    (in pixels), `row_counts` and every column of the items. A column of numbers or booleans with
    no nulls is a tensor, and any other is a list. It also holds `tokens`, [items, words]: each
    word's place in `config.vocabulary`, padded with 0.

    Attributes:
        format: The task's `primschema.TaskFormat`.
        model: A `torch.nn.Module` class, whose only argument is a `ModelConfig`.
        metric: The name of the main score. Its mean on val chooses the checkpoint.
        higher_is_better: Set it to False if that score is an error or a loss.
        defaults: The task's own defaults for keywords of `train`, such as `{"width": 256}`.
    """

    model: type[nn.Module]
    defaults: Mapping[str, Any] = MappingProxyType({})

    def __init__(self) -> None:
        for name in ("format", "model", "metric"):
            if not hasattr(self, name):
                raise PrimError(f"The task {type(self).__name__} must set the attribute `{name}`.")
        self.criterion = self.metric
        self.models = {self.model.__name__: Preset(self.model, _DEFAULT_SHAPE | self._defaults())}
        self.methods = [Method("supervised", partial(Supervised[PlainBatch], loss=self.loss))]

    @abstractmethod
    def loss(self, model: nn.Module, batch: dict[str, Any]) -> Tensor:
        """The training loss, as a mean over the items of the batch."""

    @abstractmethod
    def predict(self, model: nn.Module, batch: dict[str, Any]) -> Mapping[str, Any]:
        """The predictions, by name. Each is a tensor, array or list with an entry for each item."""

    @abstractmethod
    def score(self, items: pa.Table, predictions: pa.Table) -> Mapping[str, ArrayLike]:
        """Each item's scores, by name. The two tables have the same rows, in the same order.

        A metric is the mean of a score. NaN leaves an item out of any score but the main one.
        """

    def benchmark(self, dataset: Dataset) -> CustomBenchmark:
        return CustomBenchmark(dataset, self.format, self.metric, self.score)

    def batcher(
        self, benchmark: CustomBenchmark, items: pa.Table, config: ModelConfig
    ) -> PlainBatcher:
        types = tensor_types(benchmark.splits.values())
        return PlainBatcher(benchmark.dataset, items, Vocabulary(config.vocabulary), types)

    def predict_batch(
        self, model: nn.Module, batch: PlainBatch, items: pa.Table, config: ModelConfig
    ) -> pa.Table:
        with model.register_forward_hook(_refuse_nan):
            predictions = self.predict(model, batch)
        columns = {
            name: values.tolist() if hasattr(values, "tolist") else values
            for name, values in predictions.items()
        }
        for name, values in columns.items():
            if not isinstance(values, list | tuple) or len(values) != items.num_rows:
                raise PrimError(
                    f"{type(self).__name__}.predict must give one {name!r} for each of the "
                    f"{items.num_rows} items of a batch."
                )
        return pa.table({name: pa.array(values) for name, values in columns.items()})

    def _defaults(self) -> dict[str, Any]:
        """`defaults`, checked and converted as the keywords of `train` are."""
        if unknown := self.defaults.keys() - {*_DEFAULT_SHAPE, *_OPTIMISATION}:
            raise PrimError(
                f"{type(self).__name__}.defaults cannot set {min(unknown)!r}. It takes the model's "
                f"sizes, and {', '.join(_OPTIMISATION)}."
            )
        settings = RunSettings("", **self.defaults)
        return settings.model_dump(include=set(self.defaults), exclude_none=True)


def _refuse_nan(model: nn.Module, inputs: object, output: object) -> None:
    """The argmax of NaNs would be scored like any other answer."""
    if isinstance(output, Tensor) and output.isnan().any():
        raise PrimError(
            "The model's output is NaN. Lower the learning rate, or check that the dataset's "
            "features are finite."
        )

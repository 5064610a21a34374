"""Everything that the trainer asks of a task."""

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence, Set
from typing import Any, Generic, NamedTuple, TypeVar

import pyarrow as pa
from torch import Tensor, nn

from primschema import Dataset, PrimError, TaskFormat
from primtrain.data.batcher import Batcher
from primtrain.data.loading import Batch
from primtrain.data.vocabulary import Vocabulary
from primtrain.evaluation.benchmark import Benchmark, Predict
from primtrain.models import ModelConfig
from primtrain.models.preset import Preset, Values, user_preset
from primtrain.objectives import Hyperparameters, Method

OwnBenchmark = TypeVar("OwnBenchmark", bound=Benchmark)

_MIN_EPOCHS = 3


class Lexicon(NamedTuple):
    """The words that a new model reads, and the answers that it can give."""

    vocabulary: Vocabulary
    answers: tuple[str, ...] = ()
    vectors: Tensor | None = None
    """Pretrained word vectors, [tokens, dimensions]."""


class BaseTask(ABC, Generic[OwnBenchmark, Batch]):
    """Joins a kind of dataset to its models, training methods, batches and metrics.

    A task holds no state. Users subclass `Task`, which implements most of this.
    """

    format: TaskFormat
    """The task's name and columns."""
    metric: str
    """The main metric."""
    shown_beside: tuple[str, ...] = ()
    """The metrics that a short table shows beside it, where they are defined."""
    criterion: str
    """The metric on val that chooses the checkpoint."""
    higher_is_better: bool = True
    """Whether a higher value of the criterion is better."""
    models: Mapping[str, Preset]
    """A user's own model is trained as the first is."""
    methods: Sequence[Method]
    max_default_epochs: int = 10
    has_captions: bool = False
    """Whether each text describes its whole image, so that retrieval can be scored."""
    items_per_run: int = 1_000_000
    """A larger dataset gets fewer epochs by default, so that a run sees about this many items."""

    @abstractmethod
    def benchmark(self, dataset: Dataset) -> OwnBenchmark:
        """Read the dataset's items, ready to be scored."""

    @abstractmethod
    def batcher(
        self, benchmark: OwnBenchmark, items: pa.Table, config: ModelConfig
    ) -> Batcher[Batch]:
        """Prepare to make batches of some of the benchmark's items."""

    @abstractmethod
    def predict_batch(
        self, model: nn.Module, batch: Batch, items: pa.Table, config: ModelConfig
    ) -> pa.Table:
        """A row of predictions for each of the batch's `items`, as the benchmark scores them."""

    def lexicon(self, benchmark: OwnBenchmark, values: Hyperparameters) -> Lexicon:
        return Lexicon(Vocabulary.from_texts(benchmark.train["words"]))

    def settle(self, benchmark: OwnBenchmark, recorded: Values) -> Values:
        """The settings to record, with those filled in that depend on the dataset's content."""
        return recorded

    def postprocessing(
        self, benchmark: OwnBenchmark, config: ModelConfig, recorded: Values, predict: Predict
    ) -> Predict:
        """`predict` joins what `predict_batch` gives. The result gives the run's predictions."""
        return predict

    def check(self, values: Hyperparameters) -> None:
        """Raise PrimError for settings that the task cannot train with."""

    def default_model(self, profile: str, given: Set[str]) -> str:
        """`given` names the settings that the user gave."""
        return next(iter(self.models))

    def dataset_defaults(self, dataset: Dataset) -> Values:
        """The model's defaults that this dataset changes."""
        return {}

    def default_method(self, dataset: Dataset, wants_episodes: bool) -> Method:
        return self.methods[0]

    def default_epochs(self, items: int) -> int:
        epochs = round(self.items_per_run / max(items, 1))
        return min(max(epochs, _MIN_EPOCHS), self.max_default_epochs)

    def preset(self, model: str) -> Preset:
        """Find one of the task's models by name, or a user's by `module:Class`."""
        if model in self.models:
            return self.models[model]
        if ":" in model:
            return user_preset(model, like=next(iter(self.models.values())))
        raise PrimError(
            f"`model=` is {model!r}, but this is a {self.format.name} dataset: choose from "
            f"{', '.join(self.models)}, or give module:Class."
        )

    def method(self, name: str) -> Method:
        methods = {method.name: method for method in self.methods}
        if name not in methods:
            raise PrimError(
                f"`method=` is {name!r}, but this is a {self.format.name} dataset: choose from "
                f"{', '.join(methods)}."
            )
        return methods[name]

    def build_model(self, config: ModelConfig) -> nn.Module:
        return self.preset(config.name).build(config)


AnyTask = BaseTask[Any, Any]


def check_logits(logits: Tensor, shape: tuple[int, ...], items: pa.Table) -> Tensor:
    """Refuse NaNs or a wrong shape, whose argmax would be scored like any other answer."""
    if logits.shape != shape:
        raise PrimError(f"The model gives logits of shape {tuple(logits.shape)}, not {shape}.")
    faulty = (logits.isnan() | logits.isposinf()).reshape(items.num_rows, -1).any(1)
    if faulty.any():
        raise PrimError(
            f"The model's output for item {items['item_id'][int(faulty.nonzero()[0])]} is not "
            "finite. Lower the learning rate, or check that the dataset's features are finite."
        )
    return logits

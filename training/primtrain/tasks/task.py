"""What the tasks have in common: predicting in batches, shared among the ranks."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from typing import Any, ClassVar, Generic, NamedTuple, TypeVar

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import torch
from torch import Tensor, nn

from primschema import PrimError
from primschema._shared.console import progress
from primtrain.data.draws import Rows, cut_batches
from primtrain.data.loading import Batch, load_batches
from primtrain.data.vocabulary import Vocabulary
from primtrain.evaluation.benchmark import Benchmark, Tables
from primtrain.loop.hardware import Hardware
from primtrain.loop.trainer import Validation
from primtrain.models import ModelConfig
from primtrain.settings import RunSettings

OwnBenchmark = TypeVar("OwnBenchmark", bound=Benchmark)

# Fixed, since the shape of a batch can move the last bits of a score.
_BATCH_SIZE = 128


class Lexicon(NamedTuple):
    """The words that a new model reads, and what it can answer."""

    vocabulary: Vocabulary
    answers: tuple[str, ...] = ()
    vectors: Tensor | None = None
    """Given word vectors, [tokens, dimensions]."""


class Task(ABC, Generic[OwnBenchmark, Batch]):
    criterion: ClassVar[str]
    """The measure of val that chooses a checkpoint."""

    def __init__(self, benchmark: OwnBenchmark, config: ModelConfig, hardware: Hardware) -> None:
        self.benchmark = benchmark
        self._config = config
        self._vocabulary = Vocabulary(config.vocabulary)
        self._hardware = hardware

    @classmethod
    def lexicon(cls, benchmark: OwnBenchmark, settings: RunSettings) -> Lexicon:
        return Lexicon(Vocabulary.from_texts(benchmark.train["words"]))

    @abstractmethod
    def items(self, table: pa.Table) -> Any:
        """The table, as something that makes batches."""

    def validation(self) -> Validation | None:
        """None if val cannot choose a checkpoint."""
        if not self.benchmark.groups.get("val"):
            return None
        return Validation(self._validate, self.criterion, higher_is_better=True)

    def predict_groups(self, model: nn.Module) -> Tables:
        return {
            group: self.predict(model, items, f"scoring {group}")
            for group, items in self.benchmark.groups.items()
        }

    @torch.no_grad()
    def predict(self, model: nn.Module, items: pa.Table, label: str) -> pa.Table:
        """A row for each item, on every rank. The batches are the same for any number of ranks."""
        model.eval()
        ranks, items = self._hardware.ranks, items.combine_chunks()
        if not items.num_rows:
            return pa.table({})
        # Texts of like length together, so that there is little padding.
        order = np.argsort(pc.list_value_length(items["words"]).to_numpy(), kind="stable")
        own, tables = ranks.share(cut_batches(order, _BATCH_SIZE)), []
        batches = load_batches(self._loader(items), own, self._hardware)
        with progress(label, len(own)) as advance:
            for rows, batch in zip(own, batches, strict=True):
                tables.append(self._predict(model, batch, items.take(rows)))
                advance(1)
        return pa.concat_tables(ranks.gather(tables)).take(np.argsort(order))

    @abstractmethod
    def _loader(self, items: pa.Table) -> Callable[[Rows], Batch]: ...

    @abstractmethod
    def _predict(self, model: nn.Module, batch: Batch, items: pa.Table) -> pa.Table: ...

    def _validate(self, model: nn.Module) -> dict[str, float]:
        items = self.benchmark.groups["val"]
        return self._summary(items, self.predict(model, items, "scoring val"))

    def _summary(self, items: pa.Table, predictions: pa.Table) -> dict[str, float]:
        scores = self.benchmark.score(items, predictions)
        return {name: float(scores[name].mean()) for name in self.benchmark.measures}


AnyTask = Task[Any, Any]


def checked(logits: Tensor, shape: tuple[int, ...], items: pa.Table) -> Tensor:
    """The argmax of NaNs, or of the wrong axis, would be scored as an answer like any other."""
    if logits.shape != shape:
        raise PrimError(f"The model gives logits of shape {tuple(logits.shape)}, not {shape}.")
    faulty = (logits.isnan() | logits.isposinf()).reshape(items.num_rows, -1).any(1)
    if faulty.any():
        raise PrimError(
            f"The model's output for item {items['item_id'][int(faulty.nonzero()[0])]} is not "
            "finite. Lower the learning rate, or check that the dataset's features are finite."
        )
    return logits

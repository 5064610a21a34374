"""A model's figures, and their files: those of a run, or of `primtrain score --out`."""

import json
from pathlib import Path
from typing import NamedTuple, Self

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq
from torch import nn

from primschema import Dataset, PrimError
from primschema._shared.files import atomic_path
from primtrain.evaluation import PRETRAINED, Metrics, Rows
from primtrain.evaluation.benchmark import Benchmark, Tables
from primtrain.evaluation.compositions import CompositionBenchmark
from primtrain.evaluation.result_files import write_csv, write_json
from primtrain.loop.snapshots import Tensors
from primtrain.tasks.task import AnyTask

METRICS, SCORES, PAIRS = "metrics.json", "scores.parquet", "pairs.csv"


class ItemScores(NamedTuple):
    tables: Tables
    items: str
    """The digest of the dataset's items."""
    measure: str
    """The task's foremost."""

    def write(self, folder: Path) -> None:
        tables = [
            table.add_column(0, "split", pa.repeat(group, table.num_rows))
            for group, table in self.tables.items()
        ]
        about = json.dumps({"items": self.items, "measure": self.measure})
        joined = pa.concat_tables(tables, promote_options="default")
        with atomic_path(folder / SCORES) as partial:
            pq.write_table(joined.replace_schema_metadata({"primtrain": about}), partial)

    @classmethod
    def read(cls, folder: Path) -> Self:
        """Each group's items are in the order of their ids."""
        try:
            table = pq.ParquetFile(folder / SCORES).read()
            about = json.loads(table.schema.metadata[b"primtrain"])
        except (OSError, ValueError, KeyError, TypeError):
            raise PrimError(
                f"{folder} has no readable {SCORES}. Name a finished run, or the --out of "
                "`primtrain score`."
            ) from None
        tables = {
            group: table.filter(pc.field("split") == group).sort_by("item_id")
            for group in table["split"].unique().to_pylist()
        }
        return cls(tables, about["items"], about["measure"])


class Results(NamedTuple):
    metrics: Metrics
    scores: ItemScores
    pairs: Rows | None

    @classmethod
    def of(cls, benchmark: Benchmark, final: Tables, pretrained: Tables | None = None) -> Self:
        tables = benchmark.item_scores(final)
        scores = ItemScores(tables, benchmark.digest, benchmark.measures[0])
        if not isinstance(benchmark, CompositionBenchmark):
            return cls(benchmark.metrics(final, tables), scores, None)
        if not pretrained:
            return cls(benchmark.metrics(final, tables), scores, benchmark.by_pair(final))
        pairs = benchmark.by_pair(final) + benchmark.by_pair(pretrained, PRETRAINED)
        return cls(benchmark.with_changes(pretrained, final, tables), scores, pairs)

    @classmethod
    def of_model(cls, task: AnyTask, model: nn.Module, pretrained: Tensors | None) -> Self:
        """`pretrained` is the model as it was before episodes, and replaces its weights."""
        final = task.predict_groups(model)
        if not pretrained:
            return cls.of(task.benchmark, final)
        model.load_state_dict(pretrained)
        return cls.of(task.benchmark, final, task.predict_groups(model))

    def write(self, folder: Path) -> None:
        self.scores.write(folder)  # First, as `score` knows its own folders by this file.
        if self.pairs is not None:
            write_csv(folder / PAIRS, self.pairs)
        write_json(folder / METRICS, self.metrics)


def refuse_inside_dataset(out: Path, dataset: Dataset) -> None:
    if out.resolve().is_relative_to(Path(dataset.root).resolve()):
        raise PrimError(f"{out} lies inside the dataset {dataset.root}. Choose an --out elsewhere.")

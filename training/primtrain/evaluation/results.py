"""A model's metrics and its score on each item, and the files that hold them."""

import json
from pathlib import Path
from typing import NamedTuple, Self

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from primschema import Dataset, PrimError
from primschema._shared.console import warn
from primschema._shared.files import atomic_path
from primtrain.evaluation import Metrics, Rows
from primtrain.evaluation.benchmark import Benchmark, Tables
from primtrain.evaluation.result_files import write_csv, write_json
from primtrain.evaluation.tables import defined_in

METRICS, SCORES, PAIRS = "metrics.json", "scores.parquet", "pairs.csv"


class ItemScores(NamedTuple):
    tables: Tables
    items: str
    """The digest of the dataset's items."""
    measure: str
    """The task's main measure."""
    beside: tuple[str, ...] = ()
    """The metrics that a short table shows beside it."""

    def write(self, folder: Path) -> None:
        tables = [
            table.add_column(0, "split", pa.repeat(group, table.num_rows))
            for group, table in self.tables.items()
        ]
        about = json.dumps({"items": self.items, "measure": self.measure, "beside": self.beside})
        joined = pa.concat_tables(tables, promote_options="default")
        with atomic_path(folder / SCORES) as partial:
            pq.write_table(joined.replace_schema_metadata({"primtrain": about}), partial)

    @classmethod
    def read(cls, folder: Path) -> Self:
        """Read the scores, with each group's items sorted by id."""
        try:
            table = pq.ParquetFile(folder / SCORES).read()
            about = json.loads(table.schema.metadata[b"primtrain"])
        except (OSError, ValueError, KeyError, TypeError):
            raise PrimError(
                f"{folder} has no readable {SCORES}. Name a finished run, or the `out=` of "
                "`primtrain score`."
            ) from None
        if _has_lenient_accuracy_as_accuracy(table):
            warn(
                f"An earlier release scored {folder}, so its accuracy is what is now called "
                "lenient_accuracy. For the VQA challenge's, run `primtrain predict` and "
                "`primtrain score` on it."
            )
        tables = {
            group: table.filter(pc.field("split") == group).sort_by("item_id")
            for group in table["split"].unique().to_pylist()
        }
        return cls(tables, about["items"], about["measure"], tuple(about.get("beside", ())))


class Results(NamedTuple):
    metrics: Metrics
    scores: ItemScores
    pairs: Rows | None

    @classmethod
    def of(cls, benchmark: Benchmark, final: Tables, pretrained: Tables | None = None) -> Self:
        tables = benchmark.item_scores(final)
        metrics, pairs = benchmark.report(final, tables, pretrained)
        beside = defined_in(metrics, benchmark.shown_beside)
        scores = ItemScores(tables, benchmark.digest, benchmark.measures[0], beside)
        return cls(metrics, scores, pairs)

    def write(self, folder: Path) -> None:
        self.scores.write(folder)  # First, as `score` recognises its folders by this file.
        if self.pairs is not None:
            write_csv(folder / PAIRS, self.pairs)
        write_json(folder / METRICS, self.metrics)


def _has_lenient_accuracy_as_accuracy(scores: pa.Table) -> bool:
    """Only a question with ten answers gives such scores."""
    names = scores.column_names
    if "lenient_accuracy" in names or not {"accuracy", "baseline_accuracy"}.issubset(names):
        return False
    return bool({0.3, 0.6, 0.9} & set(scores["accuracy"].unique().to_pylist()))


def refuse_inside_dataset(out: Path, dataset: Dataset) -> None:
    if out.resolve().is_relative_to(Path(dataset.root).resolve()):
        raise PrimError(f"{out} lies inside the dataset {dataset.root}. Choose another `out=`.")

"""Write our models' predictions to a file, and read the predictions of any model from one."""

import json
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import pyarrow as pa
import pyarrow.parquet as pq

from primschema import PrimError
from primschema._shared.console import say, warn
from primschema._shared.files import atomic_path
from primschema._shared.table_files import DELIMITED, SUFFIXES, Columns, read_table
from primtrain.evaluation.benchmark import Benchmark, Tables
from primtrain.evaluation.prediction_columns import BOOKKEEPING, DIGEST, IDS, ItemFinder

Record = dict[str, Any]


def prediction_rows(benchmark: Benchmark, predictions: Tables) -> list[Record]:
    """A record for each item: its ids, its group, its prediction and the digest of the dataset."""
    return [
        {**ids, "split": group, **predicted, DIGEST: benchmark.digest}
        for group, table in predictions.items()
        if table.num_rows
        for ids, predicted in zip(
            benchmark.groups[group].select(IDS).to_pylist(),
            benchmark.as_written(table).to_pylist(),
            strict=True,
        )
    ]


def write_predictions(path: Path, rows: list[Record]) -> None:
    with atomic_path(path) as partial:
        if path.suffix == ".parquet":
            pq.write_table(pa.Table.from_pylist(rows), partial)
        elif path.suffix == ".json":
            partial.write_text(json.dumps(rows) + "\n", encoding="utf-8")
        else:
            partial.write_text("".join(json.dumps(row) + "\n" for row in rows), encoding="utf-8")


def read_predictions(path: Path, benchmark: Benchmark, titles: Sequence[str] = ()) -> Tables:
    """Read the predictions for each group. The file must cover a group wholly or not at all."""
    found, tables = _by_item(path, benchmark, titles), {}
    for group, items in benchmark.groups.items():
        ids = items["item_id"].to_pylist()
        missing = [row for row, item_id in enumerate(ids) if item_id not in found]
        if not missing:
            tables[group] = pa.Table.from_pylist([found[item_id] for item_id in ids])
        elif len(missing) < len(ids):
            item_id, media_id, text_id = (items[name][missing[0]].as_py() for name in IDS)
            raise PrimError(
                f"{path} lacks {len(missing):,} of the {len(ids):,} items of {group}, such as "
                f"{item_id} (text {text_id!r:.50} on {media_id!r:.50}). A score on only the rest "
                "would not be comparable: predict them all."
            )
        else:
            say(f"{path} has no item of {group}, which is left out.")
    for group, table in tables.items():
        for doubt in benchmark.doubts(benchmark.groups[group], table) if table else ():
            warn(f"{path}, {group}: {doubt}")
    if blank := [item_id for item_id, prediction in found.items() if "" in prediction.values()]:
        warn(
            f"{path} has an empty prediction, which is scored as wrong, for {len(blank):,} of "
            f"{len(found):,} items, such as {blank[0]}."
        )
    return tables


def _by_item(path: Path, benchmark: Benchmark, titles: Sequence[str]) -> dict[str, Record]:
    finder = ItemFinder(benchmark.groups.values())
    found: dict[str, Record] = {}
    unknown: set[str] = set()
    has_only_source_ids = True
    for place, row in _rows(path, benchmark.prediction_columns.renamed(titles)):
        try:
            prediction = _prediction(row, benchmark)
            try:
                item_id = finder.find(row)
            except KeyError as error:
                unknown.add(error.args[0])
                has_only_source_ids &= not row.get("item_id")
                continue
            if found.setdefault(item_id, prediction) != prediction:
                raise ValueError(f"item {item_id} has another prediction already")
        except ValueError as error:
            raise PrimError(f"{path}, {place}: {error}.") from None
    # A challenge's result file also answers the questions that the build did not keep.
    texts = benchmark.dataset.manifest.counts.get("text")
    left_out = texts.excluded + texts.dropped if texts else 0
    if unknown and found and has_only_source_ids and len(unknown) <= left_out:
        warn(
            f"{path} has {len(unknown):,} ids, such as {min(unknown)!r:.50}, that are not scored, "
            f"as the dataset has no such val or test item. Its build left out {left_out:,} texts, "
            "so the figures may differ from those on the whole corpus."
        )
    elif unknown:
        raise PrimError(
            f"{path} has {len(unknown):,} ids, such as {min(unknown)!r:.50}, that are no val or "
            f"test item of {benchmark.dataset.root}. Use the item_id or text_id column of that "
            "dataset, and remove any items that its build left out."
        )
    if not found:
        raise PrimError(f"{path} holds no prediction.")
    return found


def _prediction(row: Record, benchmark: Benchmark) -> Record:
    if row.get(DIGEST, benchmark.digest) != benchmark.digest:
        raise ValueError(
            f"it was made on other items than those of {benchmark.dataset.root}, as its "
            f"`{DIGEST}` shows. Name the dataset that the model used"
        )
    return benchmark.read_prediction({name: row[name] for name in row if name not in BOOKKEEPING})


def _rows(path: Path, columns: Columns) -> Iterator[tuple[str, Record]]:
    """Yield each record's place in the file, for messages, and the record."""
    if (suffix := path.suffix.lower()) not in SUFFIXES:
        raise PrimError(f"{path} must end in .jsonl, .json, .csv, .tsv or .parquet.")
    table, has_only_text = read_table(path, columns), suffix in DELIMITED
    for place, values, others, fault in table:
        if fault:
            raise PrimError(f"{path}, {place}: {fault}.")
        # A field that `columns=` replaced must not be read under its own title.
        row = {title: others[title] for title in others if title not in columns.titles} | values
        if has_only_text:
            row = {name.lower(): "" if cell is None else cell for name, cell in row.items()}
        yield place, row
    for title, read in table.passed_over.items():
        column = columns.column_titled(title)
        if title.lower() == read.lower():
            raise PrimError(f"{path} has two columns for {column}, which differ. Remove one.")
        if column not in BOOKKEEPING:
            warn(
                f"{path} has both `{read}`, which is scored, and `{title}`. To score the other, "
                f"pass `columns='{column}={title}'`."
            )

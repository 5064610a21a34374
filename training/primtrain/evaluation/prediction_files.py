"""Write our models' predictions to a file, and read the predictions of any model from one."""

import codecs
import csv
import io
import json
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

import pyarrow as pa
import pyarrow.parquet as pq

from primschema import PrimError
from primschema._shared.console import say, warn
from primschema._shared.files import atomic_path
from primtrain.evaluation.benchmark import Benchmark, Tables

_DIGEST = "items_digest"
_IDS = ("item_id", "media_id", "text_id")
_READ = ("item_id", "modifier", "noun", "answer", "start", "end", "moments")


def prediction_rows(benchmark: Benchmark, predictions: Tables) -> list[dict[str, Any]]:
    """A record for each item: its ids, its group, its prediction and the digest of the dataset."""
    internal = benchmark.internal_columns
    return [
        {**ids, "split": group, **predicted, _DIGEST: benchmark.digest}
        for group, table in predictions.items()
        for ids, predicted in zip(
            benchmark.groups[group].select(_IDS).to_pylist(),
            table.select([name for name in table.column_names if name not in internal]).to_pylist(),
            strict=True,
        )
    ]


def write_predictions(path: Path, rows: list[dict[str, Any]]) -> None:
    with atomic_path(path) as partial:
        if path.suffix == ".parquet":
            pq.write_table(pa.Table.from_pylist(rows), partial)
        else:
            partial.write_text("".join(json.dumps(row) + "\n" for row in rows), encoding="utf-8")


def read_predictions(path: Path, benchmark: Benchmark) -> Tables:
    """Read the predictions for each group. The file must cover a group wholly or not at all."""
    found: dict[str, dict[str, Any]] = {}
    for place, row in _rows(path):
        try:
            item_id, prediction = _prediction(row, benchmark)
            if found.setdefault(item_id, prediction) != prediction:
                raise ValueError(f"item {item_id} has another prediction already")
        except ValueError as error:
            raise PrimError(f"{path}, {place}: {error}.") from None

    tables, scored = {}, set()
    for group, items in benchmark.groups.items():
        ids = items["item_id"].to_pylist()
        scored.update(ids)
        missing = [item_id for item_id in ids if item_id not in found]
        if not missing:
            tables[group] = pa.Table.from_pylist([found[item_id] for item_id in ids])
        elif len(missing) < len(ids):
            raise PrimError(
                f"{path} lacks {len(missing):,} of the {len(ids):,} items of {group}, such as "
                f"{missing[0]}. A score on only the rest would not be comparable: predict them all."
            )
        else:
            say(f"{path} has no item of {group}, which is left out.")
    if unknown := sorted(found.keys() - scored):
        raise PrimError(
            f"{path} has {len(unknown):,} ids, such as {unknown[0]!r:.50}, that are no val or "
            f"test item of {benchmark.dataset.root}. Use the item_id column of that dataset."
        )
    if not found:
        raise PrimError(f"{path} holds no prediction.")
    if blank := [item_id for item_id, prediction in found.items() if "" in prediction.values()]:
        warn(
            f"{path} has an empty prediction, which is scored as wrong, for {len(blank):,} of "
            f"{len(found):,} items, such as {blank[0]}."
        )
    return tables


def _prediction(row: object, benchmark: Benchmark) -> tuple[str, dict[str, Any]]:
    if not isinstance(row, Mapping) or not isinstance(row.get("item_id"), str):
        raise ValueError("a prediction is a record with an `item_id`")
    if row.get(_DIGEST, benchmark.digest) != benchmark.digest:
        raise ValueError(
            f"it was made on other items than those of {benchmark.dataset.root}, as its "
            f"`{_DIGEST}` shows. Name the dataset that the model used"
        )
    values = {name: row[name] for name in row if name not in (*_IDS, "split", _DIGEST)}
    return row["item_id"].strip(), benchmark.read_prediction(values)


def _rows(path: Path) -> Iterator[tuple[str, object]]:
    """Yield each record's place in the file, for messages, and the record."""
    suffix, place = path.suffix.lower(), ""
    try:
        if suffix == ".parquet":
            records = pq.ParquetFile(path).read().to_pylist()
        elif suffix in (".csv", ".tsv"):
            records = _table_rows(_text(path))
        elif suffix == ".json" and (text := _text(path)).lstrip().startswith("["):
            records = json.loads(text)
        elif suffix in (".json", ".jsonl"):
            for number, line in enumerate(io.StringIO(_text(path), newline=None), 1):
                place = f", line {number},"
                if line.strip():
                    yield f"line {number}", json.loads(line)
            return
        else:
            raise PrimError(f"{path} must end in .jsonl, .json, .csv, .tsv or .parquet.")
    except (ValueError, csv.Error, RecursionError) as error:
        raise PrimError(f"{path}{place} cannot be read as {suffix}: {error}") from None
    yield from ((f"record {number}", row) for number, row in enumerate(records, 1))


def _text(path: Path) -> str:
    data = path.read_bytes()
    is_utf16 = data.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE))
    return data.decode("utf-16" if is_utf16 else "utf-8-sig")


def _table_rows(text: str) -> list[dict[str, str]]:
    header = text.lstrip().partition("\n")[0]
    reader = csv.reader(io.StringIO(text, newline=""), delimiter=max(",;\t", key=header.count))
    lines = [line for line in reader if any(map(str.strip, line))]
    names = [name.strip().lower() for name in lines[0]] if lines else []
    if names and "item_id" not in names:
        raise ValueError("its first row must name the columns, with `item_id` among them")
    if repeated := [name for name in _READ if names.count(name) > 1]:
        raise ValueError(f"two columns are named `{repeated[0]}`")
    for line in lines:
        # An unquoted comma in an answer, or a decimal comma, would shift the cells after it.
        if any(line[len(names) :]):
            raise ValueError(f"the row of {line[0]!r:.50} has more cells than the header")
    return [dict(zip(names, line, strict=False)) for line in lines[1:]]

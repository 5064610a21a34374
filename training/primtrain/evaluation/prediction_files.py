"""Predictions as files: those that our models write, and those that anyone's did."""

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
from primtrain.evaluation.compositions import LOSSES

_DIGEST = "items_digest"
_IDS = ("item_id", "media_id", "text_id")
_READ = ("item_id", "modifier", "noun", "answer", "start", "end", "moments")


def check_suffix(path: Path) -> Path:
    if path.suffix not in (".jsonl", ".parquet"):
        raise PrimError(f"--out {path} must end in .jsonl or .parquet.")
    return path


def write_predictions(path: Path, benchmark: Benchmark, predictions: Tables) -> None:
    rows = [
        {**ids, "split": group, **predicted, _DIGEST: benchmark.digest}
        for group, table in predictions.items()
        for ids, predicted in zip(
            benchmark.groups[group].select(_IDS).to_pylist(),
            table.select([name for name in table.column_names if name not in LOSSES]).to_pylist(),
            strict=True,
        )
    ]
    with atomic_path(path) as partial:
        if path.suffix == ".parquet":
            pq.write_table(pa.Table.from_pylist(rows), partial)
        else:
            partial.write_text("".join(json.dumps(row) + "\n" for row in rows), encoding="utf-8")


def read_predictions(path: Path, benchmark: Benchmark) -> Tables:
    """For each group of which the file has any item. It must then have them all."""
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
                f"{missing[0]}. A score on the rest would compare with nothing: predict them all."
            )
        else:
            say(f"{path} has no item of {group}, which is left out.")
    if strangers := sorted(found.keys() - scored):
        raise PrimError(
            f"{path} has {len(strangers):,} ids, such as {strangers[0]!r:.50}, that are no val or "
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
    return row["item_id"].strip(), benchmark.read_prediction(row)


def _rows(path: Path) -> Iterator[tuple[str, object]]:
    """Each record, and where it stands."""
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

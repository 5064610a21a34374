"""The result files that a field's own scripts read. They name items by the source's ids."""

import re
from collections.abc import Callable, Sequence
from typing import NamedTuple

from primtrain.evaluation.benchmark import Benchmark, Tables
from primtrain.evaluation.prediction_columns import IDS
from primtrain.evaluation.prediction_files import Record


class ResultFormat(NamedTuple):
    task: str
    suffix: str
    records: Callable[[list[Record]], list[Record]]
    """Makes the file's records from rows that hold an item's ids and its whole prediction."""
    item_columns: Sequence[str] = ()
    """The item's other columns that those rows need."""

    def of(self, benchmark: Benchmark, predictions: Tables) -> list[Record]:
        rows = []
        for group, table in predictions.items():
            items = benchmark.groups[group].select([*IDS, *self.item_columns])
            rows += [a | b for a, b in zip(items.to_pylist(), table.to_pylist(), strict=True)]
        return self.records(rows)


def source_ids(ids: Sequence[str]) -> Sequence[str | int]:
    """A dataset stores ids as text, but scripts look for numbers where the source had them."""
    are_numbers = all(re.fullmatch(r"0|[1-9][0-9]{0,17}", each) for each in ids)
    return list(map(int, ids)) if are_numbers else ids


def _vqa_records(rows: list[Record]) -> list[Record]:
    questions = source_ids([row["text_id"] for row in rows])
    records = [
        {"question_id": question, "answer": row["answer"]}
        for question, row in zip(questions, rows, strict=True)
    ]
    if len(set(questions)) < len(questions):
        return [each | {"image_id": r["media_id"]} for each, r in zip(records, rows, strict=True)]
    return records


def _moment_detr_records(rows: list[Record]) -> list[Record]:
    return [
        {
            "qid": query,
            "query": row["text"],
            "vid": row["media_id"],
            "pred_relevant_windows": [
                [*moment, score]
                for moment, score in zip(row["moments"], row["probabilities"], strict=True)
            ],
        }
        for query, row in zip(source_ids([row["text_id"] for row in rows]), rows, strict=True)
    ]


RESULT_FORMATS = {
    "vqa": ResultFormat("vqa", ".json", _vqa_records),
    "moment-detr": ResultFormat("tvg", ".jsonl", _moment_detr_records, ["text"]),
}

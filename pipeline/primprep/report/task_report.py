"""How a task adds its own parts to the report and to `primprep inspect`."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from primprep.audit.contents import Contents, first_rows
from primprep.report.overview import PairRow
from primprep.tasks import TASKS
from primschema import Dataset
from primschema.counters import item_keys
from primschema.tables import Item


def training_items(contents: Contents, count: int) -> list[Item]:
    """A few items, each of another image or video. They are of train, unless it is empty."""
    split = next((name for name, table in contents.splits.items() if len(table)), "train")
    table = contents.splits[split].select(["item_id", "media_id"])
    ids = table["item_id"].take(first_rows(table, "media_id")).to_pylist()
    return contents.whole_items(split, shuffled(ids)[:count])


def shuffled(item_ids: list[str]) -> list[str]:
    """The ids in an order that looks random, and depends only on the ids."""
    return [item_ids[row] for row in np.argsort(item_keys(item_ids))]


@dataclass(frozen=True)
class TaskReport:
    """What is shown of one task's datasets. The defaults suit any task.

    How each item is drawn is up to the task's `TaskFormat.view`.

    Attributes:
        page: The template: page.html, or one that extends it.
        choose_items: Picks up to this many items to show, always the same ones.
        pairs: Gives the table of held-out pairs.
        page_values: Gives any other values that `page` needs.
    """

    page: str = "page.html"
    choose_items: Callable[[Contents, int], list[Item]] = training_items
    pairs: Callable[[Contents], dict[str, PairRow]] = lambda contents: {}
    page_values: Callable[[Contents], Mapping[str, Any]] = lambda contents: {}

    @classmethod
    def of(cls, dataset: Dataset) -> "TaskReport":
        name = dataset.manifest.task
        return (TASKS[name].report if name in TASKS else None) or cls()


EFFECTS_REPORT = TaskReport("effects_page.html")

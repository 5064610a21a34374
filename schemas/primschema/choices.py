"""Choices of one true text among false ones: a dataset's own items, or those of its negatives."""

from collections.abc import Iterable

import pyarrow as pa

from primschema.hashing import draw
from primschema.negatives import blind_credits, evaluation_pairs
from primschema.negatives.blind import Scores
from primschema.negatives.reader import negative_layers
from primschema.reader import Dataset
from primschema.tables import CHOICE_FIELDS, IDENTITY_FIELDS
from primschema.tasks import CHOICES

_SCHEMA = pa.schema([*IDENTITY_FIELDS, *CHOICE_FIELDS, pa.field("novelty", pa.string())])


def choice_columns(item_id: str, true: str, false: Iterable[str]) -> dict[str, object]:
    """An item's `choices`, in an order that looks random and is the same in every build."""
    choices = sorted([true, *false], key=lambda text: draw(0, "choices", item_id, text))
    return {"choices": choices, "true_choice": choices.index(true)}


def has_choices(dataset: Dataset) -> bool:
    return dataset.manifest.task == CHOICES.name or bool(negative_layers(dataset))


def read_choices(dataset: Dataset, split: str, negatives: str | None = None) -> pa.Table:
    """A split's choices of one true text among false ones, a row each.

    The columns are `item_id`, `media_id`, `text_id`, `text` (the true one), `choices` (all the
    texts, shuffled), `true_choice` (the true one's position), `kind` and `novelty`.

    Args:
        dataset: A dataset of the task `choices`, or one with a layer of negatives.
        split: The split's name.
        negatives: The layer's name, if the dataset has several.
    """
    if dataset.manifest.task == CHOICES.name and not negatives:
        rows = dataset.items(split, _SCHEMA.names[:-1]).to_pylist()
    else:
        rows = [
            pair | choice_columns(pair["item_id"], pair["text"], [pair["negative"]])
            for pair in evaluation_pairs(dataset, split, negatives).to_pylist()
        ]
    return pa.Table.from_pylist(rows, _SCHEMA)


def credits_without_images(dataset: Dataset, items: pa.Table) -> Scores:
    """What each blind baseline earns on each of these choices."""
    rows = items.select(["text", "choices"]).to_pylist()
    true_first = [sorted(row["choices"], key=row["text"].__ne__) for row in rows]
    return blind_credits(dataset, true_first, items["media_id"].to_pylist())

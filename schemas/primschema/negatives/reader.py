"""Read a layer of negatives."""

import pyarrow as pa
import pyarrow.compute as pc

from primschema.errors import DatasetError
from primschema.hashing import digest
from primschema.layers import Layer
from primschema.reader import Dataset

KINDS = (
    "swap_attribute",
    "swap_object",
    "replace_attribute",
    "replace_object",
    "replace_action",
    "replace_relation",
    "add_attribute",
    "add_object",
)
"""The ways in which a true text is made false."""


def negative_layers(dataset: Dataset) -> list[str]:
    return [name for name, layer in dataset.manifest.layers.items() if layer.kind == "negatives"]


def find_negatives(dataset: Dataset, name: str | None = None) -> Layer:
    """The layer of that name, or else the dataset's only or usual layer of negatives."""
    names = negative_layers(dataset)
    if not names:
        raise DatasetError(
            f"{dataset.root} has no negatives. Add them with `primprep add negatives`."
        )
    name = name or (names[0] if len(names) == 1 else "negatives")
    if name not in names:
        raise DatasetError(
            f"{dataset.root} has no layer of negatives {name!r}. Name one of {', '.join(names)}."
        )
    return dataset.layer(name)


def read_negatives(dataset: Dataset, split: str, layer: str | None = None) -> pa.Table:
    """A row for each of a split's texts: `media_id`, `text_id`, `text` and its `negatives`.

    Args:
        dataset: A dataset with a layer of negatives.
        split: The split's name.
        layer: The layer's name, if the dataset has several.
    """
    return find_negatives(dataset, layer).table(split)


def evaluation_pairs(dataset: Dataset, split: str, layer: str | None = None) -> pa.Table:
    """A split's balanced negatives, a row each. A model must prefer `text` to `negative`.

    The columns are `item_id`, `media_id`, `text_id`, `text`, `negative`, `kind` and `novelty`.
    """
    negatives = flattened(read_negatives(dataset, split, layer))
    pairs = negatives.filter(negatives["evaluation"]).drop_columns(["evaluation", "changes"])
    keys = pairs.select(["media_id", "text_id", "kind", "negative"]).to_pydict().values()
    ids = pa.array(map(digest, zip(*keys, strict=True)), pa.string())
    return pairs.add_column(0, "item_id", ids)


def flattened(texts: pa.Table) -> pa.Table:
    """A row for each negative, with its true text. The negative's own is in `negative`."""
    lists = texts["negatives"].combine_chunks()
    parents = texts.drop_columns("negatives").take(pc.list_parent_indices(lists))
    own = pa.Table.from_struct_array(lists.flatten()).rename_columns({"text": "negative"})
    return pa.table(parents.columns + own.columns, parents.column_names + own.column_names)

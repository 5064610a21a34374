"""Pair each caption of a split with its picture in a layer."""

from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from primschema import Dataset, DatasetError, read_choices
from primschema.hashing import draw
from primschema.layers import Layer
from primschema.tasks import CHOICES


class Samples(NamedTuple):
    captions: pa.Table
    """`media_id`, `text_id`, `text`, and `picture`, which is a row number of `pictures`.

    It has `negatives` too, if the dataset does."""
    pictures: pa.Table
    """The layer's index."""
    missing_images: int
    missing_captions: int


def captioned_pictures(layer: Layer, split: str, negatives: Layer | None) -> Samples:
    """The captions come in a fixed, shuffled order.

    A contrastive loss takes the rest of a batch to be wrong, so an image's captions must be apart.
    """
    media, pictures = layer.dataset.media(split), layer.table(split)
    rows = pc.index_in(media["media_id"], pictures["media_id"].combine_chunks())
    if rows.null_count:
        raise DatasetError(
            f"The layer {layer.name!r} does not list every image of {split}. Add it again."
        )
    texts = media["texts"].combine_chunks()
    owners = pc.list_parent_indices(texts)
    captions = (
        pa.Table.from_struct_array(texts.flatten())
        .add_column(0, "media_id", media["media_id"].take(owners))
        .append_column("picture", rows.take(owners))
    )
    if negatives:
        own = negatives.rows_for(split, captions)["negatives"]
        captions = captions.append_column("negatives", own)
    elif layer.dataset.manifest.task == CHOICES.name:
        captions = captions.append_column("negatives", _false_texts(layer.dataset, split, captions))
    is_stored = pictures["missing"].is_null()
    kept = captions.filter(is_stored.take(captions["picture"]))

    ids = zip(kept["media_id"].to_pylist(), kept["text_id"].to_pylist(), strict=True)
    places = np.fromiter((draw(0, "export", *pair) for pair in ids), np.uint64)
    return Samples(
        kept.take(np.argsort(places, kind="stable")),
        pictures,
        missing_images=len(pictures) - pictures["missing"].null_count,
        missing_captions=len(captions) - len(kept),
    )


def _false_texts(dataset: Dataset, split: str, captions: pa.Table) -> pa.Array:
    """Each caption's other choices, with the `text` and `kind` that a layer's negatives have."""
    false = {
        (item["media_id"], item["text_id"]): [
            {"text": text, "kind": item["kind"]} for text in item["choices"] if text != item["text"]
        ]
        for item in read_choices(dataset, split).to_pylist()
    }
    ids = zip(captions["media_id"].to_pylist(), captions["text_id"].to_pylist(), strict=True)
    return pa.array([false.get(pair, []) for pair in ids])

"""Recall of retrieving a split's images by their captions, and the reverse, in percent."""

from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from primschema import Dataset
from primschema.hashing import item_id

MEASURE = "text_to_image_R@1"
SUFFIX = "_retrieval"
"""After a split's name, it names the group of its captions."""

_RANKS = (1, 5, 10)
_SIMILARITIES_AT_ONCE = 20_000_000
# A matrix product may round two equal rows differently.
_TIE = 1e-6

Rows = NDArray[np.float32]


def read_captions(dataset: Dataset, split: str) -> pa.Table:
    """Every caption of a split, with those that gave no item."""
    rows = [
        {"item_id": item_id(image["media_id"], text["text_id"]), "media_id": image["media_id"]}
        | text
        for image in dataset.media(split).to_pylist()
        for text in image["texts"]
    ]
    names = ("item_id", "media_id", "text_id", "text")
    return pa.Table.from_pylist(rows, pa.schema(dict.fromkeys(names, pa.string())))


def retrieval_scores(captions: pa.Table, texts: Rows, images: Rows) -> pa.Table:
    """Each caption's ids and scores. `texts` and `images` have a row for each caption.

    An image's own scores stand at one of its captions, and are NaN at the rest.
    """
    table = captions.select(["item_id", "media_id"])
    order = np.argsort(captions["item_id"].to_numpy())  # So that the choice is not of row order.
    media = np.unique(captions["media_id"].to_numpy(), return_inverse=True)[1]
    firsts = order[np.unique(media[order], return_index=True)[1]]
    of_texts = _wrong_ones_ahead(texts, media, images[firsts], media[firsts])
    of_images = _wrong_ones_ahead(images[firsts], media[firsts], texts, media)
    for rank in _RANKS:
        table = table.append_column(f"text_to_image_R@{rank}", pa.array(100.0 * (of_texts < rank)))
    for rank in _RANKS:
        found = np.full(len(texts), np.nan)
        found[firsts] = 100.0 * (of_images < rank)
        table = table.append_column(f"image_to_text_R@{rank}", pa.array(found))
    return table


def _wrong_ones_ahead(
    queries: Rows, query_media: NDArray[Any], candidates: Rows, candidate_media: NDArray[Any]
) -> NDArray[np.int64]:
    """For each query, how many wrong candidates score at least as high as its best right one."""
    counts, step = [], max(_SIMILARITIES_AT_ONCE // len(candidates), 1)
    for start in range(0, len(queries), step):
        similarities = queries[start : start + step] @ candidates.T
        is_right = query_media[start : start + step, None] == candidate_media
        best = np.where(is_right, similarities, -np.inf).max(axis=1, keepdims=True)
        counts.append(((similarities >= best - _TIE) & ~is_right).sum(axis=1))
    return np.concatenate(counts)

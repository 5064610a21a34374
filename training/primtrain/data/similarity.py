"""`visual_similarity` as an input: how well each clip fits the query, by the dataset's scorer."""

from collections.abc import Mapping, Sequence

import numpy as np
import pyarrow as pa
import torch
from torch import Tensor

from primschema import Dataset, PrimError
from primschema.hashing import digest
from primtrain.data.fingerprint import digest_columns

SIMILARITY = "visual_similarity"
# Scores that differ by less than this are equal but for rounding, which must not be magnified.
_LEAST_SPREAD = 1e-6


def has_similarity(dataset: Dataset) -> bool:
    return not dataset.items("train", [SIMILARITY])[SIMILARITY].null_count


def digest_similarity(splits: Mapping[str, pa.Table], root: str) -> str:
    """Identify the similarities that a run reads. Every item must have them."""
    if any(items[SIMILARITY].null_count for items in splits.values()):
        raise PrimError(
            f"The model reads {SIMILARITY}, but {root} has none. Build it again with a scorer that "
            "uses no labels, such as clip, or train with `similarity=False`."
        )
    return digest({name: digest_columns(items, [SIMILARITY]) for name, items in splits.items()})


def with_similarity(features: Tensor, similarities: Sequence[Sequence[float]]) -> Tensor:
    """Add a last column: the similarities, standardised within each video.

    As a part of the features, a clip's similarity is cropped and masked along with the clip.
    """
    column = np.zeros(features.shape[:2], np.float32)
    for row, scores in zip(column, map(np.array, similarities), strict=True):
        if (spread := scores.std()) > _LEAST_SPREAD:
            row[: len(scores)] = (scores - scores.mean()) / spread
    return torch.cat([features, torch.from_numpy(column).to(features.dtype)[..., None]], dim=2)

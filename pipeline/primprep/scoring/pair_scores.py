"""Run a scorer that sees pictures and texts together, and check what it gives."""

from collections.abc import Iterable, Sequence
from pathlib import Path

import numpy as np
from numpy.typing import NDArray
from PIL.Image import Image

from primprep.scoring.protocols import PairScorer
from primschema.errors import PrimError


def checked_scores(
    scorer: PairScorer, pictures: Iterable[Image], count: int, texts: Sequence[str], file: Path
) -> NDArray[np.float32]:
    scores = scorer(pictures, texts)
    if scores.shape != (count, len(texts)) or not np.isfinite(scores).all():
        raise PrimError(
            f"For {file} the scorer gave an array of shape {scores.shape}. It must give finite "
            f"numbers, with a row for each of {count} pictures and a column for each of "
            f"{len(texts)} texts."
        )
    return scores

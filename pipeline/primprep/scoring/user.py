"""A user's own scorer, given as `scorer=`."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from PIL.Image import Image

from primprep.parts.arrays import as_matrix
from primprep.parts.part import LoadedPart, Role

SCORER = Role("scorer", "primprep.scorers", device_by_position=True)


@dataclass(frozen=True)
class UserScorer:
    part: LoadedPart

    def __call__(self, pictures: Iterable[Image], texts: Sequence[str]) -> NDArray[np.float32]:
        shown = list(pictures)
        count = len(shown)
        scores = self.part.call(as_matrix, shown, list(texts))
        if scores.shape != (count, len(texts)) or not np.isfinite(scores).all():
            raise self.part.wrong_result(
                f"gave an array of shape {scores.shape}. It must give finite numbers, with a row "
                f"for each of {count} pictures and a column for each of {len(texts)} texts."
            )
        return scores

"""The interface of a scorer that must see a picture and a text together. Imports no torch."""

from collections.abc import Iterable, Sequence
from typing import Protocol

import numpy as np
from numpy.typing import NDArray
from PIL.Image import Image


class PairScorer(Protocol):
    """Scores the crops of one image, or the frames of one video, against all of its texts."""

    def __call__(self, pictures: Iterable[Image], texts: Sequence[str]) -> NDArray[np.float32]:
        """Scores of shape [pictures, texts]. A higher score is a better match."""
        ...

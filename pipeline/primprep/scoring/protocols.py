"""A model that must see a picture and a text together to score them. No torch is imported."""

from collections.abc import Iterable, Sequence
from typing import Protocol

import numpy as np
from numpy.typing import NDArray
from PIL.Image import Image


class PairScorer(Protocol):
    """Scores the crops of one image, or the frames of one video, against all of its texts."""

    def __call__(self, pictures: Iterable[Image], texts: Sequence[str]) -> NDArray[np.float32]:
        """[pictures, texts]; higher is a better match."""
        ...

"""The two kinds of model that say how well a picture and a text agree. Neither imports torch."""

from collections.abc import Iterable, Sequence
from typing import Protocol

import numpy as np
from numpy.typing import NDArray
from PIL.Image import Image

from primprep.vision.regions import RegionRequest


class DualEncoder(Protocol):
    """Embeds pictures and texts apart, as unit rows, so each is embedded once and cached."""

    def embed_crops(self, requests: Sequence[RegionRequest]) -> list[NDArray[np.float32]]:
        """[boxes, width] for each request."""
        ...

    def embed_pictures(self, pictures: Iterable[Image]) -> NDArray[np.float32]:
        """[pictures, width]. Takes a batch at a time, as a video's frames can fill the memory."""
        ...

    def embed_texts(self, texts: Sequence[str]) -> NDArray[np.float32]:
        """[texts, width]."""
        ...


class PairScorer(Protocol):
    """Scores the crops of one image, or the frames of one video, against all of its texts."""

    def __call__(self, pictures: Iterable[Image], texts: Sequence[str]) -> NDArray[np.float32]:
        """[pictures, texts]; higher is a better match."""
        ...

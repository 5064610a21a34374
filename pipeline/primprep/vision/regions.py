"""The interfaces of region extractors, embedders and detectors. Imports no torch."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple, Protocol, TypeVar, runtime_checkable

import numpy as np
from numpy.typing import NDArray
from PIL.Image import Image

from primprep.engine.backend import Backend

# Part of every record, and so of the cache key. Raise it when decoding, resizing or pooling change.
PREPROCESSING_VERSION = 3


class RegionRequest(NamedTuple):
    """An image file, the EXIF orientation to apply to it, and the boxes to describe.

    `boxes` is [n, 4]: x1, y1, x2, y2 in pixels of the oriented image, clipped and not degenerate.
    """

    data: bytes
    orientation: int
    boxes: NDArray[np.float32]


class RegionExtractor(Protocol):
    def extract(self, requests: Sequence[RegionRequest]) -> list[NDArray[np.float32]]:
        """An [n, width] array for each request, in box order. Requests do not affect each other."""
        ...


class Embedder(RegionExtractor, Protocol):
    """An extractor that embeds each crop on its own. It can therefore embed any picture."""

    def embed_pictures(self, pictures: Iterable[Image]) -> NDArray[np.float32]:
        """[pictures, width]. Reads a batch at a time, as a video's frames may not fit in memory."""
        ...


class DualEncoder(Embedder, Protocol):
    """Embeds pictures and texts separately, as unit vectors, so that each can be cached."""

    def embed_texts(self, texts: Sequence[str]) -> NDArray[np.float32]:
        """[texts, width]."""
        ...


@runtime_checkable
class PreparingModel(Protocol):
    """An embedder or a pair scorer whose preprocessing can run apart from it, in other threads."""

    def prepare(self, picture: Image) -> Any:
        """The picture as a small array."""
        ...

    def run_prepared(self, pixels: Iterable[Any], *texts: Any) -> NDArray[np.float32]:
        """What the model gives for the pictures that these were prepared from."""
        ...


Embedder_co = TypeVar("Embedder_co", bound=Embedder, covariant=True)


class EmbedderBackend(Backend[Embedder_co]):
    """A back end whose features are embeddings. A scorer with the same model reuses them."""


class Detections(NamedTuple):
    """The objects found in an image, best first. There may be none.

    `boxes` is [n, 4], as in a `RegionRequest`, and `names` holds the class of each.
    """

    boxes: NDArray[np.float32]
    names: list[str]


class Detector(Protocol):
    def detect(self, requests: Sequence[RegionRequest]) -> list[Detections]:
        """The objects in each request's image. The requests' own boxes are ignored."""
        ...


class Size(NamedTuple):
    width: int
    height: int


@dataclass(frozen=True)
class Sizing:
    """Detectron2's test-time rule: scale to `short_side`, but never past `max_long_side`."""

    short_side: int
    max_long_side: int
    enlarge: bool

    def apply(self, size: Size) -> Size:
        if self.short_side == 0:  # Detectron2's way to turn resizing off.
            return size
        # The operations are in Detectron2's order, so that halves round the same way.
        scale = self.short_side / min(size)
        sides = [self.short_side if side == min(size) else side * scale for side in size]
        if max(sides) > self.max_long_side:
            sides = [side * (self.max_long_side / max(sides)) for side in sides]
        scaled = Size(*(max(1, int(side + 0.5)) for side in sides))
        return scaled if self.enlarge or max(scaled) < max(size) else size

"""Make an image's stored feature rows from those in the cache."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from primprep.engine.arrays import MatrixReader
from primprep.engine.results import Address


class FeatureRows(NamedTuple):
    """An image's features in the cache, and how its sample's rows come from them."""

    address: Address
    kept: list[int] | None = None
    """The rows to use, if not all."""
    pooled: bool = False
    """No row is of the whole image, so the mean of the others stands for it."""

    def read(self, read_matrix: MatrixReader) -> NDArray[Any]:
        rows = read_matrix(self.address)[self.kept or slice(None)]
        if not self.pooled:
            return rows
        return np.vstack([rows.mean(axis=0, dtype=np.float64).astype(rows.dtype), rows])

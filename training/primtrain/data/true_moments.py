"""The true moments of many queries as one array, although their numbers differ."""

from collections.abc import Mapping, Sequence
from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray

from primschema.tables import true_moments

MOMENT_COLUMNS = ("start", "end", "true_moments")


def padded_moments(
    columns: Mapping[str, Sequence[Any]], fill: Literal["last", "nan"]
) -> NDArray[np.float64]:
    """[items, moments, 2], in seconds. `fill` is what follows a query's own moments."""
    rows = zip(*(columns[name] for name in MOMENT_COLUMNS), strict=True)
    lists = [true_moments(dict(zip(MOMENT_COLUMNS, row, strict=True))) for row in rows]
    most = max(map(len, lists))
    return np.array(
        [own + [own[-1] if fill == "last" else [np.nan] * 2] * (most - len(own)) for own in lists],
        np.float64,
    )

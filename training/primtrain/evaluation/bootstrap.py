"""95% percentile bootstrap intervals.

The items of one image or video are not independent, so whole images or videos are resampled.
"""

from collections.abc import Iterable
from functools import lru_cache
from typing import Any, Self

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

_RESAMPLES = 1000
_BOUNDS = (0.025, 0.975)


class Bootstrap:
    def __init__(self, images: NDArray[Any]) -> None:
        """`images` names each item's image. The order of the items does not matter."""
        self._image_of_item = np.unique(images, return_inverse=True)[1]
        self.images = int(self._image_of_item.max(initial=-1)) + 1

    @classmethod
    def of(cls, items: pa.Table) -> Self:
        return cls(items["media_id"].to_numpy())

    def ratio(self, name: str, amounts: NDArray[Any], counts: NDArray[Any]) -> dict[str, float]:
        """Compute sum(amounts) / sum(counts) as `name`, with `name_low` and `name_high`.

        Both arrays have an entry for each item. If all the counts are zero, the result is empty.
        If only one image has a count, there is no interval.
        """
        totals = np.stack([np.bincount(self._image_of_item, each) for each in (amounts, counts)])
        counting_images = np.count_nonzero(totals[1])
        if not counting_images:
            return {}
        figures = {name: float(totals[0].sum() / totals[1].sum())}
        if counting_images == 1:
            return figures
        above, below = np.einsum("ri,ti->tr", _resamples(self.images), totals)
        low, high = np.quantile(above[below > 0] / below[below > 0], _BOUNDS)
        return figures | {f"{name}_low": float(low), f"{name}_high": float(high)}

    def mean(self, name: str, values: NDArray[Any]) -> dict[str, float]:
        """The mean of the values that are not NaN, with its interval."""
        counted = ~np.isnan(values)
        return self.ratio(name, np.where(counted, values, 0), counted)

    def harmonic_mean(
        self, name: str, values: NDArray[Any], is_second: NDArray[np.bool_]
    ) -> dict[str, float]:
        """The harmonic mean of two groups' means. The groups may share images."""
        terms = values * ~is_second, values * is_second, ~is_second, is_second
        totals = np.stack([np.bincount(self._image_of_item, each) for each in terms])
        figures = {name: float(harmonic(*totals[:2].sum(1) / totals[2:].sum(1)))}
        if np.count_nonzero(totals[2:], axis=1).min() == 1:
            return figures
        drawn = np.einsum("ri,ti->tr", _resamples(self.images), totals)
        drawn = drawn[:, drawn[2:].all(axis=0)]
        low, high = np.quantile(harmonic(*drawn[:2] / drawn[2:]), _BOUNDS)
        return figures | {f"{name}_low": float(low), f"{name}_high": float(high)}


def harmonic(one: NDArray[Any], two: NDArray[Any]) -> NDArray[np.float64]:
    """The harmonic mean, element by element. It is 0 where both are."""
    return np.asarray(2 * one * two / np.where(one + two, one + two, 1), np.float64)


def figures_of(scores: pa.Table, media_noun: str = "images") -> dict[str, float]:
    """The mean of each column after `item_id` and `media_id`, with its interval."""
    if not scores.num_rows:
        return {"items": 0}
    bootstrap = Bootstrap.of(scores)
    figures: dict[str, float] = {"items": scores.num_rows, media_noun: bootstrap.images}
    for name in scores.column_names[2:]:
        figures |= bootstrap.mean(name, scores[name].to_numpy())
    return figures


def distinct_measures(subsets: Iterable[str]) -> dict[str, str]:
    """What follows the slash in the measure of each subset of items, such as a question family.

    One called `x_low` gets a trailing underscore, or it would clash with `x`'s interval.
    """
    measures: dict[str, str] = {}
    taken: set[str] = set()
    for subset in sorted(subsets):
        name = subset
        while taken & (names := {name, f"{name}_low", f"{name}_high"}):
            name += "_"
        measures[subset] = name
        taken |= names
    return measures


@lru_cache(maxsize=64)
def _resamples(images: int) -> NDArray[np.uint8]:
    """[resamples, images]: how often each image is drawn. The same for every model and seed."""
    # Unlike a Generator's, RandomState's stream is frozen across NumPy's releases.
    random = np.random.RandomState(0)
    counts = np.empty((_RESAMPLES, images), np.uint8)
    for resample in counts:
        resample[:] = np.bincount(random.randint(images, size=images), minlength=images)
    return counts

"""Scale similarities to effects between 0 and 1, and find the clips that a moment covers."""

import numpy as np
from numpy.typing import NDArray

from primprep.sources.corpus import Moment

_NO_EVIDENCE = 0.5
# Rounding makes equal crops in different batches score this far apart. Scores that are so close
# count as equal, or scaling would stretch them to 0 and 1.
_ROUNDING = 1e-5


def min_max(scores: NDArray[np.float32]) -> NDArray[np.float32]:
    wide = scores.astype(np.float64)
    if not len(wide) or np.ptp(wide) <= _ROUNDING * np.abs(wide).max():
        return np.full(len(wide), _NO_EVIDENCE, np.float32)
    effects: NDArray[np.float32] = ((wide - wide.min()) / np.ptp(wide)).astype(np.float32)
    return effects


def frame_effects(scores: NDArray[np.float32], inside: list[int]) -> NDArray[np.float32]:
    """Clips inside the moment get 1. The others are min-max scaled among themselves."""
    outside = np.setdiff1d(np.arange(len(scores)), inside)
    effects = np.ones(len(scores), np.float32)
    effects[outside] = min_max(scores[outside])
    return effects


def clip_edges(duration: float, count: int) -> NDArray[np.float64]:
    """The boundaries, in seconds, of `count` equal clips that cover the video."""
    return np.linspace(0, duration, count + 1, dtype=np.float64)


def clip_middles(duration: float, count: int) -> NDArray[np.float64]:
    return (np.arange(count, dtype=np.float64) + 0.5) * duration / count


def moment_clips(moment: Moment, duration: float, count: int) -> list[int]:
    """The clips whose middles lie in the moment; if there are none, the one nearest to it."""
    middles = clip_middles(duration, count)
    inside: list[int] = np.flatnonzero((moment.start <= middles) & (middles <= moment.end)).tolist()
    return inside or [int(np.abs(middles - (moment.start + moment.end) / 2).argmin())]

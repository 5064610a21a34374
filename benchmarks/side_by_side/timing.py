"""Two ways to do one job, timed in turn and then compared."""

import time
from collections.abc import Callable
from dataclasses import dataclass
from statistics import median
from typing import Any, NamedTuple

import numpy as np
import torch
from numpy.typing import ArrayLike

from primprep.engine.arrays import unit_rows


class Disagreement(Exception):
    """The two sides did not do the same job, so their times mean nothing."""


@dataclass(frozen=True)
class Way:
    """One of the project's ways to do a row's job."""

    work: str
    run: Callable[[], Any]
    agreement: Callable[[Any, Any], str]
    """Of the baseline's output and this one. It raises `Disagreement`, or says how close."""
    target: str = ""


@dataclass(frozen=True)
class Row:
    baseline: Callable[[], Any]
    ways: list[Way]
    count: int
    unit: str
    baseline_count: int | None = None
    """If the baseline does only the first part of the work, as all would take too long."""
    brief: bool = False
    """A run is so short that it needs warming up, and many more repeats."""
    once: bool = False
    """The row measures memory, which does not vary from run to run."""


class Result(NamedTuple):
    work: str
    size: str
    baseline_seconds: list[float]
    our_seconds: list[float]
    baseline_per_second: float
    per_second: float
    ratio: float
    target: str
    agreement: str


_MORE_REPEATS_IF_BRIEF = 7
# As they are, and centred, which magnifies rounding about five times.
_LEAST_COSINES = {"fp32": (0.9999, 0.999), "fp16": (0.99, 0.99), "bf16": (0.99, 0.95)}


def measure(row: Row, repeats: int, warm_up: bool = True) -> list[Result]:
    """The sides take turns, so that a machine's changes of pace fall on all alike."""
    sides = [row.baseline, *(way.run for way in row.ways)]
    if row.brief and warm_up:
        repeats *= _MORE_REPEATS_IF_BRIEF
        for run in 2 * sides:
            run()
    elif torch.cuda.is_initialized():  # A GPU loads its kernels in its first call.
        row.baseline()
    seconds: list[list[float]] = [[] for _ in sides]
    outputs: list[Any] = [None] * len(sides)
    for _ in range(1 if row.once else repeats):
        for side, run in enumerate(sides):
            started = _clock()
            outputs[side] = run()
            seconds[side].append(_clock() - started)
    baseline_rate = (row.baseline_count or row.count) / median(seconds[0])
    return [
        Result(
            work=way.work,
            size=f"{row.count:,} {row.unit}",
            baseline_seconds=seconds[0],
            our_seconds=ours,
            baseline_per_second=baseline_rate,
            per_second=row.count / median(ours),
            ratio=row.count / median(ours) / baseline_rate,
            target=way.target,
            agreement=way.agreement(outputs[0], output),
        )
        for way, ours, output in zip(row.ways, seconds[1:], outputs[1:], strict=True)
    ]


def _clock() -> float:
    if torch.cuda.is_initialized():
        torch.cuda.synchronize()
    return time.perf_counter()


def require(holds: object, finding: str) -> str:
    if not holds:
        raise Disagreement(finding)
    return finding


def least_cosine(expected: ArrayLike, found: ArrayLike, precision: str) -> str:
    """Also of rows less their mean, since untrained models give every input nearly the same row."""
    one, other = (np.asarray(rows, np.float64) for rows in (expected, found))
    require(one.shape == other.shape, f"shapes {one.shape} and {other.shape}")
    plain, centred = (
        (unit_rows(one - mean) * unit_rows(other - mean)).sum(1).min() for mean in (0, one.mean(0))
    )
    floor, centred_floor = _LEAST_COSINES[precision]
    finding = f"cosine {plain:.5f} ({centred:.5f} centred) in {precision}"
    return require(plain >= floor and centred >= centred_floor, finding)

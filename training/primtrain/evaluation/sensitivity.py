"""The sensitivity test of Li et al. (2023): does a model notice when critical words change?"""

from collections.abc import Callable, Iterable
from statistics import fmean

import numpy as np
import pyarrow as pa

from primschema import PrimError
from primtrain.data.critical_words import CriticalWords
from primtrain.evaluation import Rows
from primtrain.evaluation.benchmark import Benchmark

_PREFERRED_SPLITS = ("novel_composition", "closure", "test_b", "test")
_REPEATS = 3


def sensitivity_test(
    benchmark: Benchmark,
    predict: Callable[[pa.Table], pa.Table],
    split: str | None,
    kappas: Iterable[float],
) -> Rows:
    """A row for each share of words replaced. The replacements are the same for every model."""
    split = _choose_split(benchmark, split)
    items = benchmark.groups[split]
    words, original = CriticalWords(benchmark.train, items), predict(items)

    def measure(predictions: pa.Table) -> dict[str, float]:
        same = [
            a == b
            for a, b in zip(_top_predictions(original), _top_predictions(predictions), strict=True)
        ]
        return benchmark.summary(items, predictions) | {"unchanged_share": float(np.mean(same))}

    rows: Rows = [{"split": split, "kappa": 0.0, **measure(original)}]
    for kappa in sorted(set(kappas) - {0}):
        repeats = [measure(predict(words.replace(items, kappa, seed))) for seed in range(_REPEATS)]
        means = {name: fmean(repeat[name] for repeat in repeats) for name in repeats[0]}
        rows.append({"split": split, "kappa": float(kappa), **means})
    return rows


def _top_predictions(predictions: pa.Table) -> list[object]:
    """Each item's answer, or its first moment."""
    values = predictions.column(0).to_pylist()
    return [value[0] if isinstance(value, list) else value for value in values]


def _choose_split(benchmark: Benchmark, split: str | None) -> str:
    if not benchmark.has_sensitivity_test:
        raise PrimError("`sensitivity=True` is for runs on questions or on queries about videos.")
    usable = [name for name, items in benchmark.groups.items() if items.num_rows]
    split = split or next((name for name in _PREFERRED_SPLITS if name in usable), "test")
    if split not in usable:
        raise PrimError(f"{split} has no items to test. Choose a `split=` of {', '.join(usable)}.")
    return split

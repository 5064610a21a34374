"""Plots of metrics."""

import math
import textwrap
from collections.abc import Sequence
from pathlib import Path

import matplotlib
import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from numpy.typing import ArrayLike

from primschema._shared.files import atomic_path
from primschema._shared.text import printable
from primtrain.evaluation import PRETRAINED, Metrics, Rows
from primtrain.evaluation.comparison_tables import columns_of

_PANELS = {"test_seen": "Seen pairs", "test_novel": "Novel pairs"}
# Matplotlib would take the text between two dollar signs for a formula.
_plain_text = matplotlib.rc_context({"text.parse_math": False, "text.usetex": False})


def plot_shots(results: dict[tuple[str, int], Metrics], path: Path) -> None:
    """Plot each method's change in accuracy from the shared pre-trained model, against shots."""
    figure = Figure(figsize=(9, 3.6), layout="constrained")
    panels = figure.subplots(1, len(_PANELS))
    for axes, split in zip(panels, _PANELS, strict=True):
        _draw_panel(axes, results, split)
    panels[0].set_ylabel("Change in accuracy (points, 95% interval)")
    panels[0].legend()
    _save(figure, path)


@_plain_text
def plot_sensitivity(curves: dict[str, list[Rows]], metric: str, path: Path) -> None:
    """Draw a line for each label: the mean of its runs, in a band that shows their range."""
    figure = Figure(figsize=(9, 3.8 + 0.15 * len(curves)), layout="constrained")
    panels = figure.subplots(1, 2)
    titles = {metric: metric, "unchanged_share": "Share of predictions unchanged"}
    for axes, (name, title) in zip(panels, titles.items(), strict=True):
        for runs in curves.values():
            kappas = [row["kappa"] for row in runs[0]]
            values = np.array([[row[name] for row in rows] for rows in runs])
            _draw_band(axes, kappas, values.mean(0), values.min(0), values.max(0), "")
            axes.set_title(_wrapped(f"{title}, on {runs[0][0]['split']}", 60), fontsize="medium")
        axes.set_xlabel("Share of critical words replaced (kappa)")
    panels[1].set_ylim(0, 1.03)
    # Given in a list, a label is shown even if it begins with an underscore.
    labels = [_wrapped(label, 50) for label in curves]
    figure.legend(panels[0].lines, labels, loc="outside lower center", ncols=2)
    _save(figure, path)


@_plain_text
def plot_differences(rows: Rows, metrics: Sequence[str], path: Path) -> None:
    """Draw a column for each split. Each metric has a row of values, and one of differences."""
    splits, labels = (list(dict.fromkeys(str(r[key]) for r in rows)) for key in ("split", "label"))
    titles = {}
    for metric in metrics:
        titles[metric] = metric
        if labels[1:]:
            titles[columns_of(metric, metrics).difference] = f"{metric} minus the first row's"
    ticks = [_wrapped(label, 36) for label in labels]
    lines = [line for tick in ticks for line in tick.splitlines()]
    row_height = 0.14 + 0.17 * max(tick.count("\n") + 1 for tick in ticks)
    width = 0.4 + 0.09 * max(map(len, lines), default=0) + 2.4 * len(splits)
    figure = Figure((width, len(titles) * (0.9 + row_height * len(labels))), layout="constrained")
    panels = figure.subplots(len(titles), len(splits), sharey=True, squeeze=False)
    for line, (name, title) in zip(panels, titles.items(), strict=True):
        for axes, split in zip(line, splits, strict=True):
            own = [row for row in rows if row["split"] == split]
            for place, row in enumerate(own):
                ends = [row.get(name + end, math.nan) for end in ("_low", "_high")]
                axes.plot(ends, [place] * 2, color=f"C{place}")
                axes.plot(row.get(name, math.nan), place, "o", color=f"C{place}")
            axes.set_xlabel(_wrapped(title, 30), fontsize="small")
            axes.locator_params("x", nbins=4 if any(name in row for row in own) else 1)
            if name in metrics:
                axes.set_title(_wrapped(split, 24), fontsize="medium")
            else:
                axes.axvline(0, color="grey", linestyle="--", linewidth=1)
    panels[0, 0].set_yticks(range(len(labels)), ticks)
    panels[0, 0].set_ylim(len(labels) - 0.5, -0.5)
    _save(figure, path)


def _wrapped(text: str, width: int) -> str:
    return textwrap.fill(printable(text, limit=200), width)


def _save(figure: Figure, path: Path) -> None:
    with atomic_path(path) as partial:
        figure.savefig(partial, format=path.suffix[1:], dpi=110)


def _draw_band(
    axes: Axes, x: ArrayLike, middle: ArrayLike, low: ArrayLike, high: ArrayLike, label: str
) -> None:
    (line,) = axes.plot(x, middle, marker="o", label=label)
    axes.fill_between(x, low, high, color=line.get_color(), alpha=0.15, linewidth=0)


def _draw_panel(axes: Axes, results: dict[tuple[str, int], Metrics], split: str) -> None:
    shots = sorted({count for _, count in results})
    start = next(iter(results.values()))[PRETRAINED + split]
    # The paper's measure is of the model's own words.
    metric = "uncorrected_accuracy" if "uncorrected_accuracy" in start else "accuracy"
    for method in dict.fromkeys(method for method, _ in results):
        change, low, high = (
            [100 * results[method, count][split].get(name, math.nan) for count in shots]
            for name in (f"{metric}_change", f"{metric}_change_low", f"{metric}_change_high")
        )
        _draw_band(axes, shots, change, low, high, method)
    axes.axhline(0, color="grey", linestyle="--", linewidth=1, label="pre-trained")

    accuracy = f", pre-trained {start[metric]:.1%}" if start["items"] else ""
    axes.set_title(f"{_PANELS[split]}: {start['items']:,} items{accuracy}", fontsize="medium")
    axes.set_xlabel("Shots (K)")
    axes.set_xlim(shots[0] / 1.2, shots[-1] * 1.2)
    axes.set_xscale("log", base=2)
    axes.set_xticks(shots, map(str, shots))
    axes.minorticks_off()

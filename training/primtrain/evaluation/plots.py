"""Figures as pictures."""

import math
from pathlib import Path

from matplotlib.axes import Axes
from matplotlib.figure import Figure

from primschema.support.files import atomic_path
from primtrain.evaluation import PRETRAINED, Metrics

_PANELS = {"test_seen": "Seen pairs", "test_novel": "Novel pairs"}


def plot_shots(results: dict[tuple[str, int], Metrics], path: Path) -> None:
    """Each method's change in accuracy over shots. All the runs share one pre-trained model."""
    figure = Figure(figsize=(9, 3.6), layout="constrained")
    panels = figure.subplots(1, len(_PANELS))
    for axes, split in zip(panels, _PANELS, strict=True):
        _draw_panel(axes, results, split)
    panels[0].set_ylabel("Change in accuracy (points, 95% interval)")
    panels[0].legend()
    with atomic_path(path) as partial:
        figure.savefig(partial, format="png", dpi=110)


def _draw_panel(axes: Axes, results: dict[tuple[str, int], Metrics], split: str) -> None:
    shots = sorted({count for _, count in results})
    for method in dict.fromkeys(method for method, _ in results):
        change, low, high = (
            [100 * results[method, count][split].get(name, math.nan) for count in shots]
            for name in ("accuracy_change", "accuracy_change_low", "accuracy_change_high")
        )
        (line,) = axes.plot(shots, change, marker="o", label=method)
        axes.fill_between(shots, low, high, color=line.get_color(), alpha=0.15, linewidth=0)
    axes.axhline(0, color="grey", linestyle="--", linewidth=1, label="pre-trained")

    start = next(iter(results.values()))[PRETRAINED + split]
    accuracy = f", pre-trained {start['accuracy']:.1%}" if start["items"] else ""
    axes.set_title(f"{_PANELS[split]}: {start['items']:,} items{accuracy}", fontsize="medium")
    axes.set_xlabel("Shots (K)")
    axes.set_xlim(shots[0] / 1.2, shots[-1] * 1.2)
    axes.set_xscale("log", base=2)
    axes.set_xticks(shots, map(str, shots))
    axes.minorticks_off()

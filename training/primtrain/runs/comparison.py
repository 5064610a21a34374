"""Compare runs, with paired confidence intervals on their differences."""

import math
from collections.abc import Sequence
from pathlib import Path
from statistics import stdev

import numpy as np
from numpy.typing import NDArray

from primschema import PrimError
from primschema._shared.console import say, warn
from primschema._shared.text import printable
from primtrain.evaluation import PRETRAINED, Rows
from primtrain.evaluation.bootstrap import Bootstrap
from primtrain.evaluation.comparison_documents import write_documents
from primtrain.evaluation.comparison_tables import columns_of
from primtrain.evaluation.metric_names import split_names
from primtrain.evaluation.plots import plot_differences, plot_sensitivity
from primtrain.evaluation.result_files import header_starts_with, read_csv, write_csv
from primtrain.evaluation.results import METRICS, ItemScores
from primtrain.evaluation.tables import column_names
from primtrain.runs.entries import Entry, group_by_seed
from primtrain.runs.folder import SENSITIVITY, RunFolder
from primtrain.runs.outputs import Comparison
from primtrain.settings import CompareSettings


def compare(settings: CompareSettings) -> Comparison:
    refuse_foreign_table(settings.out)
    entries = group_by_seed(list(dict.fromkeys(settings.runs)))
    return compare_entries(entries, settings.metric, settings.split, settings.out)


def refuse_foreign_table(plot: Path) -> None:
    table = plot.with_suffix(".csv")
    if table.exists() and not header_starts_with(table, "split", "run", "seeds"):
        raise PrimError(
            f"The plot's numbers would replace {table}, which `primtrain compare` did not "
            "write. Choose another `out=`."
        )


def compare_entries(
    entries: list[Entry], metrics: Sequence[str] | None, splits: Sequence[str] | None, plot: Path
) -> Comparison:
    """A row for each split and entry. An item's score is its mean over the entry's seeds."""
    scores = _Scores(entries)
    given, metrics = metrics, scores.choose_metrics(metrics)
    rows: Rows = []
    for split in scores.splits if splits is None else [s for s in splits if s in scores.splits]:
        found = {name: each for name in metrics if (each := scores.figures(split, name))}
        for place, entry in enumerate(entries) if found else ():
            row: dict[str, str | float] = {"split": split, "run": entry.name}
            row |= {"seeds": len(entry.paths), "label": entry.label}
            for metric, figures in found.items():
                names = columns_of(metric, metrics)
                for (kind, end), value in figures[place].items():
                    row[getattr(names, kind) + end] = value
            rows.append(row)
    absent = [metric for metric in metrics if not any(metric in row for row in rows)]
    if absent and (given or absent[0] == metrics[0]):
        raise PrimError(
            f"These runs share no split with {absent[0]}{' among those chosen' if splits else ''}."
            f" See {', '.join(map(printable, scores.metric_names()))}, on "
            f"{', '.join(scores.splits)}."
        )

    metrics = tuple(metric for metric in metrics if metric not in absent)
    write_csv(plot.with_suffix(".csv"), rows)
    write_documents(rows, metrics, plot)
    plot_differences(rows, metrics, plot)
    return Comparison(rows, plot, _plot_sensitivities(entries, metrics[0], splits, plot), metrics)


class _Scores:
    """The scores of the entries' runs, which must be on the same items."""

    def __init__(self, entries: list[Entry]) -> None:
        self._entries = entries
        self._items = {path: ItemScores.read(path) for entry in entries for path in entry.paths}
        first_path, self._first = next(iter(self._items.items()))
        for path, own in self._items.items():
            if own.items != self._first.items:
                raise PrimError(
                    f"{path} and {first_path} used different items, so their metrics do not "
                    "compare. Train or score both on one dataset."
                )
        self._totals = {
            path: RunFolder(path).read_metrics() if RunFolder(path).has(METRICS) else {}
            for path in self._items
        }
        splits = [split for own in self._items.values() for split in own.tables]
        splits += [split for own in self._totals.values() for split in own]
        self.splits = [s for s in dict.fromkeys(splits) if not s.startswith(PRETRAINED)]

    def metric_names(self) -> list[str]:
        of_items = next(iter(self._first.tables.values())).column_names[3:]
        totals = next(iter(self._totals.values())).values()
        return list(dict.fromkeys([*of_items, *column_names(totals)]))

    def choose_metrics(self, given: Sequence[str] | None) -> tuple[str, ...]:
        first, runs = self._first, self._items.values()
        beside = [name for name in first.beside if all(name in own.beside for own in runs)]
        return tuple(split_names(given, self.metric_names()) or [first.measure, *beside])

    def figures(self, split: str, metric: str) -> list[dict[tuple[str, str], float]]:
        """Each entry's figures, by a field of `Columns` and an interval's end. Or none at all."""
        values = {path: self._values(path, split, metric) for path in self._items}
        has_items = not any(np.isnan(own).all() for own in values.values())
        if not has_items:  # Such as a harmonic mean, which has no value for an item.
            values = {
                path: np.array([own.get(split, {}).get(metric, np.nan)])
                for path, own in self._totals.items()
            }
        if lacking := [path for path, own in values.items() if np.isnan(own).all()]:
            if len(lacking) < len(values):
                say(f"{split} is left out, as {lacking[0]} has no {metric} for it.")
            return []

        bootstrap = Bootstrap.of(self._first.tables[split]) if has_items else Bootstrap(np.zeros(1))
        means = [np.mean([values[path] for path in e.paths], axis=0) for e in self._entries]
        figures: list[dict[tuple[str, str], float]] = []
        for entry, mean in zip(self._entries, means, strict=True):
            own = {("value", end): x for end, x in bootstrap.mean("", mean).items()}
            if len(entry.paths) > 1:
                own["seed_sd", ""] = stdev(float(np.nanmean(values[p])) for p in entry.paths)
            if figures:
                first = figures[0]
                difference = bootstrap.mean("", mean - means[0])
                own |= {("difference", end): x for end, x in difference.items()}
                if ("seed_sd", "") in own.keys() & first.keys():
                    own["seed_se", ""] = math.hypot(
                        own["seed_sd", ""] / math.sqrt(len(entry.paths)),
                        first["seed_sd", ""] / math.sqrt(len(self._entries[0].paths)),
                    )
            figures.append(own)
        return figures

    def _values(self, path: Path, split: str, metric: str) -> NDArray[np.float64]:
        table = self._items[path].tables.get(split)
        if table is None or metric not in table.column_names[3:]:
            return np.full(1, np.nan)
        return np.asarray(table[metric], np.float64)


def _plot_sensitivities(
    entries: list[Entry], metric: str, splits: Sequence[str] | None, beside: Path
) -> Path | None:
    if not all((path / SENSITIVITY).is_file() for entry in entries for path in entry.paths):
        return None
    curves = {e.label: [read_csv(path / SENSITIVITY) for path in e.paths] for e in entries}
    tables = [rows for seeds in curves.values() for rows in seeds]
    if len({tuple((row["split"], row["kappa"]) for row in rows) for rows in tables}) > 1:
        warn("The runs' sensitivity tests differ in `split=` or `kappa=`, so they are not plotted.")
    elif metric in tables[0][0] and (splits is None or tables[0][0]["split"] in splits):
        path = beside.with_stem(f"{beside.stem}-sensitivity")
        plot_sensitivity(curves, metric, path)
        return path
    return None

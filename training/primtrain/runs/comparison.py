"""Compare runs, with paired confidence intervals on their differences."""

import re
from collections import defaultdict
from pathlib import Path
from statistics import stdev

import numpy as np
from numpy.typing import NDArray

from primschema import PrimError
from primschema._shared.console import say, warn
from primschema._shared.text import printable
from primtrain.evaluation import Rows
from primtrain.evaluation.bootstrap import Bootstrap
from primtrain.evaluation.plots import plot_differences, plot_sensitivity
from primtrain.evaluation.result_files import header_starts_with, read_csv, write_csv
from primtrain.evaluation.results import ItemScores
from primtrain.runs.folder import RECORD, SENSITIVITY, RunFolder
from primtrain.runs.outputs import Comparison
from primtrain.settings import CompareSettings

Entries = dict[str, list[Path]]
"""The runs under each label. Runs that differ only in their seed share one."""


def compare(settings: CompareSettings) -> Comparison:
    """A row for each split and entry. An item's score is its mean over the entry's seeds."""
    figures = settings.out.with_suffix(".csv")
    if figures.exists() and not header_starts_with(figures, "split", "run", "seeds"):
        raise PrimError(
            f"The plot's numbers would replace {figures}, which `primtrain compare` did not "
            "write. Choose another `out=`."
        )
    scores = {path: ItemScores.read(path) for path in settings.runs}
    first_path, first = next(iter(scores.items()))
    for path, own in scores.items():
        if own.items != first.items:
            raise PrimError(
                f"{path} and {first_path} used different items, so their metrics do not compare. "
                "Train or score both on one dataset."
            )
    entries, metric = _group_by_seed(list(scores)), settings.metric or first.measure

    rows: Rows = []
    for split in dict.fromkeys(split for own in scores.values() for split in own.tables):
        values = {path: _values(own, split, metric) for path, own in scores.items()}
        if lacking := [path for path, own in values.items() if np.isnan(own).all()]:
            if len(lacking) < len(values):
                say(f"{split} is left out, as {lacking[0]} has no {metric} for it.")
            continue
        bootstrap, reference = Bootstrap.of(first.tables[split]), None
        for label, paths in entries.items():
            mean = np.mean([values[path] for path in paths], axis=0)
            row: dict[str, str | float] = {"split": split, "run": label, "seeds": len(paths)}
            row |= bootstrap.mean(metric, mean)
            if len(paths) > 1:
                row["seed_sd"] = stdev(float(np.nanmean(values[path])) for path in paths)
            if reference is None:
                reference = mean
            else:
                row |= bootstrap.mean("difference", mean - reference)
            rows.append(row)
    if not rows:
        measures = map(printable, next(iter(first.tables.values())).column_names[3:])
        raise PrimError(f"These runs share no split with {metric}. See {', '.join(measures)}.")

    write_csv(figures, rows)
    plot_differences(rows, metric, settings.out)
    return Comparison(rows, settings.out, _plot_sensitivities(entries, metric, settings.out))


def _values(scores: ItemScores, split: str, metric: str) -> NDArray[np.float64]:
    table = scores.tables.get(split)
    if table is None or metric not in table.column_names[3:]:
        return np.full(1, np.nan)
    return np.asarray(table[metric], np.float64)


def _group_by_seed(paths: list[Path]) -> Entries:
    groups: dict[object, dict[object, Path]] = defaultdict(dict)
    for path in paths:
        key, seed = str(path), None
        if (folder := RunFolder(path)).has(RECORD):
            record = folder.read_record()
            seed, key = record.settings.get("seed"), record.replicate_key()
        # A repeated seed is not a replicate, so that run gets an entry of its own.
        groups[path if seed in groups[key] else key][seed] = path

    members = [list(group.values()) for group in groups.values() if group]
    for name_of in (lambda path: path.resolve().name, str):
        labels = [_label([name_of(path) for path in group]) for group in members]
        if len(set(labels)) == len(labels):
            return dict(zip(labels, members, strict=True))
    return {" ".join(map(str, group)): group for group in members}


def _label(names: list[str]) -> str:
    """Label several seeds with the first one's name, without its trailing number."""
    return (names[1:] and re.sub(r"[-_./]?(seed)?[-_]?\d+$", "", names[0])) or names[0]


def _plot_sensitivities(entries: Entries, metric: str, beside: Path) -> Path | None:
    if not all((path / SENSITIVITY).is_file() for paths in entries.values() for path in paths):
        return None
    curves = {
        label: [read_csv(path / SENSITIVITY) for path in paths] for label, paths in entries.items()
    }
    tables = [rows for seeds in curves.values() for rows in seeds]
    if len({tuple((row["split"], row["kappa"]) for row in rows) for rows in tables}) > 1:
        warn("The runs' sensitivity tests differ in `split=` or `kappa=`, so they are not plotted.")
    elif metric in tables[0][0]:
        path = beside.with_stem(f"{beside.stem}-sensitivity")
        plot_sensitivity(curves, metric, path)
        return path
    return None

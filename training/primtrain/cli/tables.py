"""Results on stdout, for a person or for a program."""

import json
from collections.abc import Iterable, Mapping

from rich import box
from rich.console import Console
from rich.table import Table

from primschema._shared.text import printable
from primtrain.evaluation import PRETRAINED, Metrics, Rows

# Wide enough never to be reached: in a narrow terminal rich would cut digits off.
_UNLIMITED_WIDTH = 1000


def print_metrics(metrics: Metrics, as_json: bool) -> None:
    """A table with a column for each split; before it, the pre-trained model's, if there is one."""
    if as_json:
        print(json.dumps(metrics, indent=2, allow_nan=False))
        return
    earlier = {
        split.removeprefix(PRETRAINED): figures
        for split, figures in metrics.items()
        if split.startswith(PRETRAINED)
    }
    if earlier:
        _print_table("pre-trained", earlier)
        print()
    final = {split: figures for split, figures in metrics.items() if PRETRAINED not in split}
    _print_table("after episodes" if earlier else "metric", final)


def print_runs(runs: dict[str, Metrics], names: list[str], as_json: bool) -> None:
    """Some figures of several runs: a table for each name, with a row for each run."""
    if as_json:
        print(json.dumps(runs, indent=2, allow_nan=False))
        return
    splits = [split for split in next(iter(runs.values())) if PRETRAINED not in split]
    for name in names:
        rows = [[run, *(_cell(runs[run][split], name) for split in splits)] for run in runs]
        _print([name, *splits], rows)
        print()


def print_rows(rows: Rows, as_json: bool) -> None:
    if as_json:
        print(json.dumps(rows, indent=2, allow_nan=False))
        return
    names = _names(rows)
    _print(names, [[_cell(row, name) for name in names] for row in rows])


def _print_table(title: str, metrics: Metrics) -> None:
    rows = [
        [name, *(_cell(figures, name) for figures in metrics.values())]
        for name in _names(metrics.values())
    ]
    _print([title, *metrics], rows)


def _names(rows: Iterable[Mapping[str, str | float]]) -> list[str]:
    """An interval's ends share their figure's cell."""
    names = dict.fromkeys(name for row in sorted(rows, key=len, reverse=True) for name in row)
    ends = {name + end for name in names for end in ("_low", "_high")}
    return [name for name in names if name not in ends]


def _print(header: list[str], rows: list[list[str]]) -> None:
    table = Table(*map(printable, header), box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False)
    for row in rows:
        table.add_row(*map(printable, row))
    Console(width=_UNLIMITED_WIDTH, markup=False, emoji=False).print(table)


def _cell(figures: Mapping[str, str | float], name: str) -> str:
    value = figures.get(name)
    if value is None:
        return "-"
    if isinstance(value, int | str):
        return value if isinstance(value, str) else f"{value:,}"
    measure = name.partition("/")[0]  # A family's name may follow.
    in_percent = "@" in measure or "IoU" in measure
    digits = 2 if in_percent else 4
    if f"{name}_low" not in figures:
        return f"{value:.{digits}f}"
    low, high = (f"{figures[name + end]:.{digits - 1}f}" for end in ("_low", "_high"))
    return f"{value:.{digits}f} [{low}, {high}]"

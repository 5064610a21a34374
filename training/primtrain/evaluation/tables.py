"""Lay metrics out as tables, for the terminal and for the `repr` of a result."""

from collections.abc import Iterable, Mapping

from rich import box
from rich.console import Console
from rich.table import Table

from primschema._shared.text import printable
from primtrain.evaluation import PRETRAINED, Metrics, Rows

# In a narrow terminal rich would cut digits off, so the width is one that no table reaches.
_UNLIMITED_WIDTH = 1000


def rows_table(rows: Rows) -> Table:
    names = column_names(rows)
    return make_table(names, [[format_cell(row, name) for name in names] for row in rows])


def main_metric_table(metrics: Metrics, metric: str, beside: Iterable[str]) -> Table:
    """A row for each split of the final model, with its size and its main metrics."""
    names = ["items", metric, *defined_in(metrics, beside)]
    rows = [
        [split, *(format_cell(figures, name) for name in names)]
        for split, figures in metrics.items()
        if not split.startswith(PRETRAINED)
    ]
    return make_table(["split", *names], rows)


def defined_in(metrics: Metrics, names: Iterable[str]) -> tuple[str, ...]:
    """Those of the names that some split has a figure for."""
    return tuple(name for name in names if any(name in figures for figures in metrics.values()))


def make_table(header: list[str], rows: list[list[str]]) -> Table:
    table = Table(*map(printable, header), box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False)
    for row in rows:
        table.add_row(*map(printable, row))
    return table


def print_table(table: Table) -> None:
    _console().print(table)


def as_text(table: Table) -> str:
    """The table as plain text, with no escape codes even where a notebook forces colour."""
    text = "".join(segment.text for segment in _console().render(table))
    return "\n".join(line.rstrip() for line in text.splitlines())


def column_names(rows: Iterable[Mapping[str, str | float]]) -> list[str]:
    """The names in the rows, without the ends of intervals, which share their metric's cell."""
    names = dict.fromkeys(name for row in sorted(rows, key=len, reverse=True) for name in row)
    ends = {name + end for name in names for end in ("_low", "_high")}
    return [name for name in names if name not in ends]


def format_cell(figures: Mapping[str, str | float], name: str) -> str:
    value = figures.get(name)
    if value is None:
        return "-"
    if isinstance(value, int | str):
        return value if isinstance(value, str) else f"{value:,}"
    digits = decimals(name)
    if f"{name}_low" not in figures:
        return f"{value:.{digits}f}"
    low, high = (f"{figures[name + end]:.{digits - 1}f}" for end in ("_low", "_high"))
    return f"{value:.{digits}f} [{low}, {high}]"


def decimals(metric: str) -> int:
    measure = metric.partition("/")[0]  # The name of a question family may follow the slash.
    in_percent = "@" in measure or "IoU" in measure
    return 2 if in_percent else 4


def _console() -> Console:
    return Console(width=_UNLIMITED_WIDTH, markup=False, emoji=False, force_jupyter=False)

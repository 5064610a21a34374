"""Lay a comparison out as tables, one for each metric."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from rich.table import Table

from primtrain.evaluation import Rows
from primtrain.evaluation.tables import decimals, make_table


class Columns(NamedTuple):
    """The names of a metric's figures in a row of a comparison."""

    value: str
    seed_sd: str
    difference: str
    seed_se: str
    """The standard error that the spread between seeds gives the difference."""


def columns_of(metric: str, metrics: Sequence[str]) -> Columns:
    prefix = "" if metric == metrics[0] else f"{metric}_"
    return Columns(metric, f"{prefix}seed_sd", f"{prefix}difference", f"{prefix}seed_se")


def terminal_tables(rows: Rows, metrics: Sequence[str]) -> Iterator[Table]:
    for metric in metrics:
        own = [row for row in rows if metric in row]
        titles = dict(zip(columns_of(metric, metrics), columns_of(metric, [metric]), strict=True))
        names = [name for name in titles if any(name in row for row in own)]
        cells = [
            [str(row[name]) for name in ("split", "label", "seeds")]
            + [figure_cell(row, name, metric) for name in names]
            for row in own
        ]
        yield make_table(["split", "run", "seeds", *(titles[name] for name in names)], cells)


def figure_cell(row: dict[str, str | float], name: str, metric: str, spread: str = "") -> str:
    if name not in row:
        return "-"
    digits, sign = decimals(metric), "+" if name != metric and name.endswith("difference") else ""
    text = f"{row[name]:{sign}.{digits}f}"
    if spread in row:
        text += f" ± {row[spread]:.{digits}f}"
    if f"{name}_low" in row:
        text += f" [{row[f'{name}_low']:.{digits}f}, {row[f'{name}_high']:.{digits}f}]"
    return text

"""Metrics on stdout, for a person or for a program."""

import json

from rich import box
from rich.console import Console
from rich.table import Table

from primtrain.evaluation import Metrics

# Wide enough never to be reached: in a narrow terminal rich would cut digits off.
_UNLIMITED_WIDTH = 1000


def print_metrics(metrics: Metrics, as_json: bool) -> None:
    if as_json:
        print(json.dumps(metrics, indent=2, allow_nan=False))
        return
    table = Table("metric", box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False)
    for split in metrics:
        table.add_column(split, justify="right")
    fullest_first = sorted(metrics.values(), key=len, reverse=True)
    for name in dict.fromkeys(name for figures in fullest_first for name in figures):
        table.add_row(name, *(_cell(figures.get(name)) for figures in metrics.values()))
    Console(width=_UNLIMITED_WIDTH).print(table)


def _cell(value: float | None) -> str:
    if value is None:
        return "-"
    return f"{value:,}" if isinstance(value, int) else f"{value:.4f}"

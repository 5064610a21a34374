"""Print results as tables."""

from collections.abc import Iterable

from rich.table import Table

from primtrain.evaluation import PRETRAINED, Metrics, Rows
from primtrain.evaluation.choice_tables import are_of_choices, choice_tables
from primtrain.evaluation.comparison_tables import terminal_tables
from primtrain.evaluation.tables import (
    column_names,
    format_cell,
    make_table,
    print_table,
    rows_table,
)


def print_metrics(metrics: Metrics) -> None:
    """Print a column for each split. If there is a pre-trained model, its table comes first."""
    if are_of_choices(metrics):
        print_choices(metrics)
        return
    earlier = {
        split.removeprefix(PRETRAINED): figures
        for split, figures in metrics.items()
        if split.startswith(PRETRAINED)
    }
    if earlier:
        _print_splits("pre-trained", earlier)
        print()
    final = {split: figures for split, figures in metrics.items() if PRETRAINED not in split}
    _print_splits("after episodes" if earlier else "metric", final)


def print_choices(metrics: Metrics) -> None:
    _print_apart(choice_tables(metrics))


def print_runs(runs: dict[str, Metrics], names: list[str]) -> None:
    """Print a table for each named metric, with a row for each run."""
    splits = [split for split in next(iter(runs.values())) if PRETRAINED not in split]
    for name in names:
        rows = [[run, *(format_cell(runs[run][split], name) for split in splits)] for run in runs]
        print_table(make_table([name, *splits], rows))
        print()


def print_rows(rows: Rows) -> None:
    print_table(rows_table(rows))


def print_comparison(rows: Rows, metrics: tuple[str, ...]) -> None:
    _print_apart(terminal_tables(rows, metrics))


def _print_apart(tables: Iterable[Table]) -> None:
    for place, table in enumerate(tables):
        if place:
            print()
        print_table(table)


def _print_splits(title: str, metrics: Metrics) -> None:
    rows = [
        [name, *(format_cell(figures, name) for figures in metrics.values())]
        for name in column_names(metrics.values())
    ]
    print_table(make_table([title, *metrics], rows))

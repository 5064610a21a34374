"""Lay out the metrics of choices, which are too many for a row each, and those of retrieval."""

from collections.abc import Iterator, Mapping

from rich.table import Table

from primtrain.evaluation import Metrics
from primtrain.evaluation.tables import column_names, format_cell, make_table

_BLIND = "blind_"


def are_of_choices(metrics: Metrics) -> bool:
    return any("chance" in figures for figures in metrics.values())


def choice_tables(metrics: Metrics) -> Iterator[Table]:
    """A table of kinds for each group of choices, and then one for retrieval."""
    others = {}
    for group, figures in metrics.items():
        if "chance" in figures:
            yield _by_kind(group, figures)
        else:
            others[group] = figures
    if others:
        names = column_names(others.values())
        rows = [[name, *(format_cell(each, name) for each in others.values())] for name in names]
        yield make_table(["metric", *others], rows)


def _by_kind(group: str, figures: Mapping[str, float]) -> Table:
    kinds = {name[6:]: name[5:] for name in figures if name.startswith("items/")}
    suffixes = {"all": "", **{f"  {kind}": suffix for kind, suffix in kinds.items()}}
    if "accuracy_without_add" in figures:
        suffixes["without add"] = "_without_add"
    blind = [name for name in column_names([figures]) if name.startswith(_BLIND)]
    blind = [name for name in blind if "/" not in name and not name.endswith("_without_add")]
    rows = [
        [title, *(format_cell(figures, name + suffix) for name in ("items", "accuracy"))]
        + [f"{figures[name + suffix]:.3f}" for name in blind]
        for title, suffix in suffixes.items()
    ]
    rows += [
        [name.replace("_", " "), "", f"{figures[name]:.4f}"]
        for name in ("mean_of_kinds", "chance", "tied")
        if figures.get(name)
    ]
    return make_table([group, "items", "accuracy", *blind], rows)

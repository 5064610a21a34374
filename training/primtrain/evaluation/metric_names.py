"""Read the names of metrics that a user gives, and check them before any model is trained."""

from collections.abc import Collection, Sequence

from primschema import PrimError
from primschema._shared.text import printable
from primtrain.evaluation.benchmark import Benchmark
from primtrain.evaluation.tables import column_names


def split_names(given: Sequence[str] | None, known: Collection[str]) -> list[str]:
    """Split each at its commas, unless they are a part of a metric's name."""
    lists = [[text] if text in known else text.split(",") for text in given or ()]
    return list(dict.fromkeys(name.strip() for names in lists for name in names if name.strip()))


def refuse_unknown_metrics(given: Sequence[str] | None, benchmark: Benchmark) -> None:
    """A task with no `example_predictions` has its metrics checked only once it has scores."""
    if set(split_names(given, benchmark.measures)) <= set(benchmark.measures):
        return
    examples = {
        group: benchmark.example_predictions(items)
        for group, items in benchmark.groups.items()
        if items.num_rows
    }
    if not examples or any(table is None for table in examples.values()):
        return
    metrics, _ = benchmark.report(examples, benchmark.item_scores(examples), examples)
    known = {name for figures in metrics.values() for name in figures}
    if unknown := [name for name in split_names(given, known) if name not in known]:
        raise PrimError(
            f"`metric=` has {unknown[0]!r:.50}, which these runs would not have. Choose among "
            f"{', '.join(map(printable, column_names(metrics.values())))}."
        )

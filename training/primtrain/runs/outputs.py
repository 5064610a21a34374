"""What the functions of the API return, apart from `Run`."""

import os
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from primschema import PrimError
from primschema._shared.text import printable
from primtrain.evaluation import Metrics, Rows
from primtrain.evaluation.choice_tables import choice_tables
from primtrain.evaluation.comparison_tables import terminal_tables
from primtrain.evaluation.tables import as_text, main_metric_table, rows_table
from primtrain.runs.run import Run


@dataclass(frozen=True, repr=False)
class Sensitivity:
    """The result of a sensitivity test."""

    rows: Rows
    """The main metrics for each `kappa`, with the share of predictions that did not change."""
    plot: Path
    """A CSV file of the rows lies beside it."""

    def __repr__(self) -> str:
        return f"Sensitivity, plotted in {_shown(self.plot)}\n{as_text(rows_table(self.rows))}"


@dataclass(frozen=True, repr=False)
class Evaluation:
    """The metrics of a checkpoint, or of a file of predictions."""

    metrics: Metrics
    """`{split: {metric: value}}`, as in a run's metrics.json."""
    main_metric: str
    sensitivity: Sensitivity | None = None
    shown_beside: tuple[str, ...] = ()
    """The metrics that its `repr` shows beside the main one."""

    def __repr__(self) -> str:
        table = main_metric_table(self.metrics, self.main_metric, self.shown_beside)
        text = f"Evaluation\n{as_text(table)}"
        return f"{text}\n\n{self.sensitivity!r}" if self.sensitivity else text


@dataclass(frozen=True, repr=False)
class Predictions:
    """A run's predictions. It can be passed to `score` in place of the file's path."""

    rows: list[dict[str, Any]]
    """A record for each item, as in the file."""
    path: Path

    def __fspath__(self) -> str:
        return os.fspath(self.path)

    def __repr__(self) -> str:
        return f"Predictions for {len(self.rows):,} items, in {_shown(self.path)}"


@dataclass(frozen=True, repr=False)
class Comparison:
    """Runs side by side."""

    rows: Rows
    """A row for each split and run, with its difference from the first run."""
    plot: Path
    """The rows lie beside it, as CSV, Markdown and LaTeX."""
    sensitivity_plot: Path | None
    """Written if every run has had the same sensitivity test."""
    metrics: tuple[str, ...] = ()
    """The metrics that were compared."""

    def __repr__(self) -> str:
        tables = "\n\n".join(map(as_text, terminal_tables(self.rows, self.metrics)))
        return f"Comparison, plotted in {_shown(self.plot)}\n{tables}"


@dataclass(frozen=True, repr=False)
class Sweep:
    """The runs of a sweep, and their comparison."""

    runs: dict[str, list[Run]]
    """The finished runs under each label, such as "method=baseline", in the order of the seeds."""
    comparison: Comparison
    failures: dict[str, str]
    """The error of each run that failed, by the run's name."""

    def __repr__(self) -> str:
        failed = [f"{name} failed: {error}" for name, error in self.failures.items()]
        return "\n".join([repr(self.comparison), *failed])


@dataclass(frozen=True, repr=False)
class Study:
    """The runs of a data-efficiency study."""

    runs: dict[str, Run]
    """By the name of their folder, such as "maml-4" for MAML with 4 shots."""
    plot: Path
    """A CSV file of the runs' metrics lies beside it."""

    def __repr__(self) -> str:
        return f"Study of {', '.join(self.runs)}, plotted in {_shown(self.plot)}"


@dataclass(frozen=True, repr=False)
class ZeroShot:
    """The scores of CLIP-like models. With one model, it can be passed to `compare`."""

    path: Path
    models: dict[str, Metrics]
    """Each model's `{split: {metric: value}}`, as in its metrics.json."""
    folders: dict[str, Path]
    """Each model's folder."""
    comparison: Comparison | None
    """If there are several models."""

    @property
    def metrics(self) -> Metrics:
        """The metrics of the only model."""
        if len(self.models) > 1:
            raise PrimError("Several models were scored. Their metrics are in `models`.")
        return next(iter(self.models.values()))

    def __fspath__(self) -> str:
        return os.fspath(self.path)

    def __repr__(self) -> str:
        if self.comparison:
            return repr(self.comparison)
        tables = "\n\n".join(map(as_text, choice_tables(self.metrics)))
        return f"ZeroShot, in {_shown(self.path)}\n{tables}"


def _shown(path: Path) -> str:
    return printable(str(path))

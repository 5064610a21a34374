"""How a task adds its own checks to an audit."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass

from primprep.audit.contents import Contents
from primprep.audit.coverage import check_split_coverage
from primprep.audit.findings import Finding
from primprep.settings import AuditSettings


@dataclass(frozen=True)
class TaskChecks:
    """The checks of one task. The defaults suit any task.

    Attributes:
        run: Gives the findings. By default, on the size and vocabulary of the test splits.
        columns: The columns that `run` needs, beyond those that `Contents` always reads.
        takes_parser: Whether `run` uses the `parser` setting.
    """

    run: Callable[[Contents, AuditSettings], Iterable[Finding]] = lambda contents, settings: (
        check_split_coverage(contents)
    )
    columns: Sequence[str] = ()
    takes_parser: bool = False

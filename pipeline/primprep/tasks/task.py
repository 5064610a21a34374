"""What the pipeline knows of a task."""

from collections.abc import Callable
from dataclasses import KW_ONLY, dataclass, replace
from typing import TYPE_CHECKING, Any

from primschema.errors import PrimError
from primschema.tasks import TaskFormat

if TYPE_CHECKING:
    from primprep.audit.task_checks import TaskChecks
    from primprep.recipes.base.recipe import Recipe
    from primprep.report.task_report import TaskReport
    from primprep.sources import CorpusKind


@dataclass(frozen=True)
class Task:
    """A kind of dataset, and how it is built.

    A task of your own needs only a format and a label. Its dataset has an item for each text of
    the corpus, and a feature row for each whole image and then for each of its boxes.

    Attributes:
        format: The task's name and columns.
        label: Gives the task's columns for one text, as a dict. It gets the record that a filter
            gets.
        corpus: The kind of source that it reads: "captions", or "vqa" for questions.
        recipe: Which stages run, for a built-in task. Recipes are internal, and may change
            between releases.
        checks: What an audit checks, beyond what it does for every dataset. Internal too.
        report: What the report shows, beyond what it does for every dataset. Internal too.
    """

    format: TaskFormat
    label: Callable[[dict[str, Any]], dict[str, Any]] | None = None
    _: KW_ONLY
    corpus: "CorpusKind" = "captions"
    recipe: "type[Recipe[Any]] | None" = None
    checks: "TaskChecks | None" = None
    report: "TaskReport | None" = None

    def __post_init__(self) -> None:
        if self.recipe:
            return
        if not self.label:
            raise PrimError(f"The task {self.name!r} needs a label function.")
        if self.format.medium != "image" or self.corpus not in ("captions", "vqa"):
            raise PrimError(
                f"The task {self.name!r} has a label function, so it must be on images, with "
                'corpus="captions" or corpus="vqa".'
            )
        object.__setattr__(self, "format", replace(self.format, whole_image_first=True))

    @property
    def name(self) -> str:
        return self.format.name

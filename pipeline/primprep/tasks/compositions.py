"""Adjective-noun and verb-noun compositions, from captions."""

from primprep.audit.compositions import COMPOSITION_CHECKS
from primprep.recipes.compositions.recipe import CompositionRecipe
from primprep.report.compositions import COMPOSITIONS_REPORT
from primprep.tasks.task import Task
from primschema.tasks import COMPOSITIONS

TASK = Task(
    COMPOSITIONS,
    corpus="captions",
    recipe=CompositionRecipe,
    checks=COMPOSITION_CHECKS,
    report=COMPOSITIONS_REPORT,
)

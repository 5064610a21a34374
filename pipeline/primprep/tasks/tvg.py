"""Temporal video grounding, with effects."""

from primprep.audit.effects import TVG_CHECKS
from primprep.recipes.effects.tvg import GroundingRecipe
from primprep.report.task_report import EFFECTS_REPORT
from primprep.tasks.task import Task
from primschema.tasks import TVG

TASK = Task(TVG, corpus="tvg", recipe=GroundingRecipe, checks=TVG_CHECKS, report=EFFECTS_REPORT)

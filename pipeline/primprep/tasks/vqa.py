"""Visual question answering, with effects."""

from primprep.audit.effects import VQA_CHECKS
from primprep.recipes.effects.vqa import QuestionRecipe
from primprep.report.task_report import EFFECTS_REPORT
from primprep.tasks.task import Task
from primschema.tasks import VQA

TASK = Task(VQA, corpus="vqa", recipe=QuestionRecipe, checks=VQA_CHECKS, report=EFFECTS_REPORT)

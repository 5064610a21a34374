"""Visual question answering, with effects."""

from primprep.recipes.effects.vqa import QuestionRecipe
from primprep.tasks.task import Task
from primschema.tasks import VQA

TASK = Task(VQA, corpus="vqa", recipe=QuestionRecipe)

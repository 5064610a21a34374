"""One true caption among false ones."""

from primprep.audit.choices import CHOICE_CHECKS
from primprep.recipes.images.choices import ChoiceRecipe
from primprep.tasks.task import Task
from primschema.tasks import CHOICES

TASK = Task(CHOICES, corpus="choices", recipe=ChoiceRecipe, checks=CHOICE_CHECKS)

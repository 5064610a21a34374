"""Adjective-noun and verb-noun compositions, from captions."""

from primprep.recipes.compositions.recipe import CompositionRecipe
from primprep.tasks.task import Task
from primschema.tasks import COMPOSITIONS

TASK = Task(COMPOSITIONS, corpus="captions", recipe=CompositionRecipe)

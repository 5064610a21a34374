"""Temporal video grounding, with effects."""

from primprep.recipes.effects.tvg import GroundingRecipe
from primprep.tasks.task import Task
from primschema.tasks import TVG

TASK = Task(TVG, corpus="tvg", recipe=GroundingRecipe)

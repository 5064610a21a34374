"""What the format knows of each task: its name and the columns of its items."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

import pyarrow as pa

from primschema._shared.plugins import Registry
from primschema.tables import (
    COMPOSITION_FIELDS,
    IDENTITY_FIELDS,
    LOCATION_FIELDS,
    TVG_FIELDS,
    VQA_FIELDS,
    WORD_FIELDS,
)


@dataclass(frozen=True)
class TaskFormat:
    """How a task's items are stored.

    Attributes:
        name: The `task` of the manifest.
        title: What people call it.
        columns: The task's own columns. Every item also has its ids, its text, its words and the
            place of its arrays.
        medium: What each sample is of.
    """

    name: str
    title: str
    columns: Sequence[pa.Field]
    medium: Literal["image", "video"] = "image"

    @property
    def schema(self) -> pa.Schema:
        """All the columns of an item, in stored order."""
        return pa.schema([*IDENTITY_FIELDS, *WORD_FIELDS, *self.columns, *LOCATION_FIELDS])


COMPOSITIONS = TaskFormat(
    "compositions", "Adjective-noun and verb-noun compositions", COMPOSITION_FIELDS
)
VQA = TaskFormat("vqa", "Visual question answering, with effects", VQA_FIELDS)
TVG = TaskFormat("tvg", "Temporal video grounding, with effects", TVG_FIELDS, medium="video")

FORMATS: Registry[TaskFormat] = Registry(
    "task",
    "primschema.tasks",
    {
        "compositions": f"{__name__}:COMPOSITIONS",
        "vqa": f"{__name__}:VQA",
        "tvg": f"{__name__}:TVG",
    },
)


def register_task(task: TaskFormat) -> None:
    """Let `Dataset` open the datasets of a task of your own."""
    FORMATS.register(task.name, task)

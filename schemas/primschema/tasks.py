"""What the format knows of each task: its name and the columns of its items."""

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Literal

import pyarrow as pa

from primschema._shared.plugins import Registry
from primschema.errors import PrimError
from primschema.tables import (
    CHOICE_FIELDS,
    COMPOSITION_FIELDS,
    IDENTITY_FIELDS,
    LOCATION_FIELDS,
    TVG_FIELDS,
    VQA_FIELDS,
    WORD_FIELDS,
)

Medium = Literal["image", "video"]
View = Literal["plain", "pair", "effects", "choices"]

VAL_COMPOSITION = "val_composition"
"""The split of validation queries that have a composition which training lacks."""
VALIDATION_SPLITS = ("val", VAL_COMPOSITION)


@dataclass(frozen=True)
class TaskFormat:
    """How a task's items are stored and shown.

    Attributes:
        name: The `task` of the manifest.
        title: What people call it.
        columns: The task's own columns. Every item also has its ids, its text, its words and the
            place of its arrays.
        medium: Whether a sample is an image or a video.
        whole_image_first: Whether row 0 of a sample's features and boxes is the whole image.
        view: How an item is drawn. `plain` shows its picture, boxes and text, and suits any task.
            `pair` needs the columns of COMPOSITIONS, `effects` those of VQA or TVG, and `choices`
            those of CHOICES.
        headings: The columns to list with a drawn item, each with its heading. By default, all of
            `columns`, under their own names.

    Raises:
        PrimError: Two columns have one name, or a column has a type that JSON cannot hold.
    """

    name: str
    title: str
    columns: Sequence[pa.Field]
    medium: Medium = "image"
    whole_image_first: bool = False
    view: View = "plain"
    headings: Mapping[str, str] | None = None

    def __post_init__(self) -> None:
        for name, count in Counter(self.schema.names).items():
            if count > 1:
                raise PrimError(
                    f"Items of the task {self.name!r} already have a column {name!r}. "
                    "Choose another name."
                )
        for column in self.columns:
            if not _fits_json(column.type):
                raise PrimError(
                    f"The column {column.name!r} has the type {column.type}, but items are also "
                    "stored as JSON. Use strings, numbers, booleans, or lists or structs of them."
                )

    @property
    def schema(self) -> pa.Schema:
        """All the columns of an item, in stored order."""
        return pa.schema([*IDENTITY_FIELDS, *WORD_FIELDS, *self.columns, *LOCATION_FIELDS])

    def with_columns(self, columns: Iterable[pa.Field]) -> "TaskFormat":
        """The same format with more columns, such as a user's. They follow the task's own."""
        return replace(self, columns=[*self.columns, *columns])


def _fits_json(kind: pa.DataType) -> bool:
    if isinstance(kind, pa.ListType | pa.LargeListType | pa.FixedSizeListType):
        return _fits_json(kind.value_type)
    if isinstance(kind, pa.StructType):
        return kind.num_fields > 0 and all(_fits_json(field.type) for field in kind)
    plain = (pa.null(), pa.bool_(), pa.string(), pa.large_string(), pa.float32(), pa.float64())
    return kind in plain or pa.types.is_integer(kind)


COMPOSITIONS = TaskFormat(
    "compositions",
    "Adjective-noun and verb-noun compositions",
    COMPOSITION_FIELDS,
    whole_image_first=True,
    view="pair",
    headings={},
)
VQA = TaskFormat(
    "vqa",
    "Visual question answering, with effects",
    VQA_FIELDS,
    view="effects",
    headings={"answers": "Answer", "key_words": "Key words"},
)
TVG = TaskFormat(
    "tvg",
    "Temporal video grounding, with effects",
    TVG_FIELDS,
    medium="video",
    view="effects",
    headings={},
)
CHOICES = TaskFormat(
    "choices",
    "One true caption among false ones",
    CHOICE_FIELDS,
    whole_image_first=True,
    view="choices",
    headings={"kind": "Kind"},
)

FORMATS: Registry[TaskFormat] = Registry(
    "task",
    "primschema.tasks",
    {
        "compositions": f"{__name__}:COMPOSITIONS",
        "vqa": f"{__name__}:VQA",
        "tvg": f"{__name__}:TVG",
        "choices": f"{__name__}:CHOICES",
    },
)


def register_task(task: TaskFormat) -> None:
    """Declare the columns of a task of your own, so that `verify` can check its datasets."""
    FORMATS.register(task.name, task)


def inferred_format(name: str, stored: pa.Schema) -> TaskFormat:
    """The format of a task that is not registered, judging by the columns that it stored."""
    common = {field.name for field in (*IDENTITY_FIELDS, *WORD_FIELDS, *LOCATION_FIELDS)}
    own = [field for field in stored if field.name not in common]
    return TaskFormat(name, name, own, "video" if "duration" in stored.names else "image")

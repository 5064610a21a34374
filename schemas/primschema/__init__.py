"""The dataset format that primprep writes and primtrain reads."""

from typing import TYPE_CHECKING

from primschema._shared.lazy import lazy_names
from primschema.errors import DatasetError, PrimError, SettingsError, UserCodeError
from primschema.mask_rates import MaskRates

if TYPE_CHECKING:
    from primschema.choices import read_choices
    from primschema.layers import Layer
    from primschema.manifest import FORMAT_VERSION, Manifest
    from primschema.masks import Masks, draw_masks
    from primschema.negatives import blind_credits, evaluation_pairs, read_negatives
    from primschema.reader import Dataset
    from primschema.tasks import TaskFormat, register_task

__all__ = [
    "FORMAT_VERSION",
    "Dataset",
    "DatasetError",
    "Layer",
    "Manifest",
    "MaskRates",
    "Masks",
    "PrimError",
    "SettingsError",
    "TaskFormat",
    "UserCodeError",
    "blind_credits",
    "draw_masks",
    "evaluation_pairs",
    "read_choices",
    "read_negatives",
    "register_task",
]

__getattr__, __dir__ = lazy_names(
    __name__,
    {
        "choices": ["read_choices"],
        "layers": ["Layer"],
        "manifest": ["FORMAT_VERSION", "Manifest"],
        "masks": ["Masks", "draw_masks"],
        "negatives": ["blind_credits", "evaluation_pairs", "read_negatives"],
        "reader": ["Dataset"],
        "tasks": ["TaskFormat", "register_task"],
    },
)

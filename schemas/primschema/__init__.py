"""The dataset format that primprep writes and primtrain reads."""

from primschema.errors import DatasetError, PrimError
from primschema.manifest import FORMAT_VERSION, Manifest
from primschema.masks import MaskRates, Masks, draw_masks
from primschema.reader import Dataset

__all__ = [
    "FORMAT_VERSION",
    "Dataset",
    "DatasetError",
    "Manifest",
    "MaskRates",
    "Masks",
    "PrimError",
    "draw_masks",
]

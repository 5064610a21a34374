"""The dataset format that primprep writes and primtrain reads."""

from typing import TYPE_CHECKING

from primschema._shared.lazy import lazy_names
from primschema.errors import DatasetError, PrimError
from primschema.mask_rates import MaskRates

if TYPE_CHECKING:
    from primschema.manifest import FORMAT_VERSION, Manifest
    from primschema.masks import Masks, draw_masks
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

__getattr__ = lazy_names(
    __name__,
    {
        "manifest": ["FORMAT_VERSION", "Manifest"],
        "masks": ["Masks", "draw_masks"],
        "reader": ["Dataset"],
    },
)

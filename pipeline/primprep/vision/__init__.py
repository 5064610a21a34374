"""Images and region features. Importing this package does not import torch."""

from collections.abc import Callable

from primprep.backend import Backend
from primprep.vision.detectron2_backend import find_detectron2
from primprep.vision.regions import PRECISIONS, RegionExtractor
from primprep.vision.timm_backend import find_timm
from primschema.errors import PrimError

# Each takes what follows the colon in --regions, the --region-weights file and the precision.
REGION_BACKENDS: dict[str, Callable[[str, str | None, str], Backend[RegionExtractor]]] = {
    "timm": find_timm,
    "detectron2": find_detectron2,
}


def find_region_extractor(
    spec: str, *, weights: str | None = None, precision: str = "fp32"
) -> Backend[RegionExtractor]:
    """Find or fetch the weights that `--regions NAME[:ARGUMENT]` asks for, without loading them."""
    name, _, argument = spec.partition(":")
    if name not in REGION_BACKENDS:
        raise PrimError(
            f"--regions {spec}: there is no such back end. "
            f"Choose {', '.join(REGION_BACKENDS)} or none."
        )
    if precision not in PRECISIONS:
        raise PrimError(f"There is no precision {precision!r}. Choose {', '.join(PRECISIONS)}.")
    return REGION_BACKENDS[name](argument, weights, precision)

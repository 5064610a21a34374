"""Images, videos, region features and detections. Importing this package does not import torch."""

from collections.abc import Callable

from primprep.backend import Backend
from primprep.vision.detectron2_backend import find_detectron2, find_detectron2_detector
from primprep.vision.regions import PRECISIONS, Detector, RegionExtractor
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
    _check_precision(precision)
    return REGION_BACKENDS[name](argument, weights, precision)


def find_detector(
    spec: str, *, weights: str | None = None, precision: str = "fp32", max_boxes: int
) -> Backend[Detector]:
    """As `find_region_extractor`, for the model that finds up to `max_boxes` objects an image."""
    name, _, argument = spec.partition(":")
    if name != "detectron2":
        raise PrimError(
            f"--regions {spec} cannot detect objects. Pass --regions detectron2, or give the "
            "boxes in the annotations or with --features."
        )
    if max_boxes < 1:
        raise PrimError(f"A detector cannot keep {max_boxes} boxes an image. Ask for 1 or more.")
    _check_precision(precision)
    return find_detectron2_detector(argument, weights, precision, max_boxes)


def _check_precision(precision: str) -> None:
    if precision not in PRECISIONS:
        raise PrimError(f"There is no precision {precision!r}. Choose {', '.join(PRECISIONS)}.")

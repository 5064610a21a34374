"""Images, videos, region features and detections. Importing this package does not import torch."""

from collections.abc import Callable

from primprep.engine.backend import Backend
from primprep.vision.clip import ClipBackend, find_clip
from primprep.vision.detectron2 import find_detectron2, find_detectron2_detector
from primprep.vision.regions import Detector, RegionExtractor
from primprep.vision.timm import find_timm
from primschema._shared.suggestions import suggestion
from primschema.errors import PrimError


def _find_clip(argument: str, weights: str | None, precision: str) -> Backend[RegionExtractor]:
    if weights is not None:
        raise PrimError(
            "--region-weights is for --regions detectron2. For CLIP, name the weights' folder as "
            "--regions clip:local-dir:DIR."
        )
    return find_clip(argument, precision)


# Each takes what follows the colon in --regions, the --region-weights file and the precision.
REGION_BACKENDS: dict[str, Callable[[str, str | None, str], Backend[RegionExtractor]]] = {
    "timm": find_timm,
    "clip": _find_clip,
    "detectron2": find_detectron2,
}


def find_region_extractor(
    spec: str, *, weights: str | None = None, precision: str = "fp32"
) -> Backend[RegionExtractor]:
    """Find or fetch the weights that `--regions NAME[:ARGUMENT]` asks for, without loading them."""
    name, _, argument = spec.partition(":")
    if name not in REGION_BACKENDS:
        raise PrimError(
            f"--regions {spec}: there is no such back end.{suggestion(name, REGION_BACKENDS)} "
            f"Choose {', '.join(REGION_BACKENDS)} or none."
        )
    return REGION_BACKENDS[name](argument, weights, precision)


def find_features_model(spec: str, precision: str) -> ClipBackend:
    """The model whose image embeddings `--features` holds."""
    name, _, argument = spec.partition(":")
    if name != "clip":
        raise PrimError(
            f"--features-model {spec}: it must be a model of both pictures and texts, written "
            "clip or clip:SPEC. Leave it out for other features."
        )
    return find_clip(argument, precision)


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
    return find_detectron2_detector(argument, weights, precision, max_boxes)

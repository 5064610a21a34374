"""Images, videos, region features and detections. Importing this package does not import torch.

A new feature model is a module here and a line in REGION_BACKENDS.
"""

from collections.abc import Callable

from primprep.engine.backend import Backend
from primprep.parts.part import PartOrName, find_part, split_name
from primprep.vision.clip import ClipBackend, find_clip
from primprep.vision.detectron2 import find_detectron2, find_detectron2_detector
from primprep.vision.regions import Detector, RegionExtractor
from primprep.vision.timm import find_timm
from primprep.vision.user import FEATURE_MODEL, user_embedder
from primschema.errors import PrimError


def _find_clip(argument: str, weights: str | None, precision: str) -> Backend[RegionExtractor]:
    if weights is not None:
        raise PrimError(
            "`region_weights=` is for `regions='detectron2'`. For CLIP, name the weights' folder "
            "as `regions='clip:local-dir:DIR'`."
        )
    return find_clip(argument, precision)


# Each takes what follows the colon in `regions=`, the `region_weights=` file and the precision.
REGION_BACKENDS: dict[str, Callable[[str, str | None, str], Backend[RegionExtractor]]] = {
    "timm": find_timm,
    "clip": _find_clip,
    "detectron2": find_detectron2,
}


def find_region_extractor(
    spec: PartOrName, *, weights: str | None = None, precision: str = "fp32"
) -> Backend[RegionExtractor]:
    """Find or fetch the weights that `regions=` names, without loading them."""
    name, argument = split_name(spec)
    if name in REGION_BACKENDS:
        return REGION_BACKENDS[name](argument, weights, precision)
    part = find_part(spec, FEATURE_MODEL, [*REGION_BACKENDS, "none"])
    if weights is not None:
        raise PrimError(f"`region_weights=` is for `regions='detectron2'`. {part} loads its own.")
    return user_embedder(part)


def find_features_model(spec: str, precision: str) -> ClipBackend:
    """The model whose image embeddings `features=` holds."""
    name, _, argument = spec.partition(":")
    if name != "clip":
        raise PrimError(
            f"`features_model={spec!r}` must be a model of both pictures and texts, written "
            "clip or clip:SPEC. Leave it out for other features."
        )
    return find_clip(argument, precision)


def find_detector(
    spec: PartOrName, *, weights: str | None = None, precision: str = "fp32", max_boxes: int
) -> Backend[Detector]:
    """Like `find_region_extractor`, for a model that finds up to `max_boxes` objects an image."""
    name, argument = split_name(spec)
    if name != "detectron2":
        raise PrimError(
            f"`regions={spec!r}` cannot detect objects. Pass `regions='detectron2'`, or give the "
            "boxes in the annotations or with `features=`."
        )
    if max_boxes < 1:
        raise PrimError(f"A detector cannot keep {max_boxes} boxes an image. Ask for 1 or more.")
    return find_detectron2_detector(argument, weights, precision, max_boxes)

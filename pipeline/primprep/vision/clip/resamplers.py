"""The Resampler that does on a GPU what a CLIP model's own preprocessing does."""

from collections.abc import Mapping
from typing import Any

from PIL.Image import Resampling

from primprep.vision.inference.resampling import Resampler


def resampler_like(preprocessing: Any) -> Resampler | None:
    if isinstance(preprocessing, Mapping):
        return _like_open_clip(preprocessing)
    return _like_transformers(preprocessing)


def _like_open_clip(preprocessing: Mapping[str, Any]) -> Resampler | None:
    """The Resampler for a `preprocess_cfg`, or None unless it is square, bicubic and unpadded."""
    size, mode = preprocessing["size"], preprocessing["resize_mode"]
    height, width = (size, size) if isinstance(size, int) else size
    if height != width or mode == "longest" or preprocessing["interpolation"] == "bilinear":
        return None
    short_side = None if mode == "squash" else width
    return Resampler(width, short_side, preprocessing["mean"], preprocessing["std"])


def _like_transformers(processor: Any) -> Resampler | None:
    """The Resampler for a processor, or None unless it is bicubic, square and normalised."""
    usual = processor.do_resize and processor.do_rescale and processor.do_normalize
    if not usual or processor.resample != Resampling.BICUBIC or processor.rescale_factor != 1 / 255:
        return None
    short_side = processor.size.get("shortest_edge")
    output = processor.crop_size if processor.do_center_crop else processor.size
    side = output.get("height")
    if not side or side != output.get("width"):
        return None
    levels = processor.image_mean, processor.image_std
    if not processor.do_center_crop:
        return Resampler(side, None, *levels)
    fits = short_side and short_side >= side
    return Resampler(side, short_side, *levels, centres_down=True) if fits else None

"""A timm model that embeds each crop on its own, such as a ViT."""

import math
from pathlib import Path
from typing import Any

import timm
from timm.data.config import resolve_model_data_config
from timm.data.transforms_factory import create_transform
from torch import Tensor, nn

from primprep.vision.checkpoints import load_exactly, read_checkpoint
from primprep.vision.inference.embedding import ImageModel
from primprep.vision.inference.resampling import Resampler
from primprep.vision.timm.config import TimmConfig
from primschema.errors import PrimError


class _Pooled(nn.Module):
    """Returns the pooled features that the model's classifier would take as input."""

    def __init__(self, model: Any) -> None:
        super().__init__()
        self.model = model

    def encode_image(self, pixels: Tensor) -> Tensor:
        rows: Tensor = self.model.forward_head(self.model.forward_features(pixels), pre_logits=True)
        return rows


def load_model(config: TimmConfig, checkpoint: Path) -> ImageModel:
    with config.building(checkpoint.parent):
        arguments: dict[str, Any] = config.model_args | {"num_classes": 0}
        overlay = config.pretrained_cfg.model_dump(exclude_none=True)
        model: Any = timm.create_model(
            config.architecture, pretrained_cfg_overlay=overlay, **arguments
        )
    # Leave out the classifier's tensors, and those of any norm that timm keeps inside it.
    heads = model.pretrained_cfg.get("classifier") or ()
    parts = {head.partition(".")[0] for head in ([heads] if isinstance(heads, str) else heads)}
    kept = model.state_dict()
    tensors = {
        name: tensor
        for name, tensor in read_checkpoint(checkpoint).items()
        if name in kept or name.partition(".")[0] not in parts
    }
    load_exactly(model, tensors, parts=("",), source=checkpoint)

    settings = resolve_model_data_config(model)
    if settings["input_size"][0] != 3:
        raise PrimError(f"{config.architecture} does not read RGB pictures. Choose another model.")
    return ImageModel(
        model=_Pooled(model),
        width=model.head_hidden_size,
        preprocess=create_transform(**settings),
        keeps_centre=settings["crop_mode"] == "center",
        resampler=_resampler_like(settings),
    )


def _resampler_like(settings: dict[str, Any]) -> Resampler | None:
    _, height, width = settings["input_size"]
    usual = (settings["interpolation"], settings["crop_mode"]) == ("bicubic", "center")
    if not usual or height != width or settings["crop_pct"] > 1:
        return None
    short_side = math.floor(width / settings["crop_pct"])
    return Resampler(width, short_side, settings["mean"], settings["std"])

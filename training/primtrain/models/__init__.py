"""The architectures. A new one is a file here and a line in MODELS."""

from __future__ import annotations

from pkgutil import resolve_name
from typing import TYPE_CHECKING, Literal

from pydantic import BaseModel

from primschema import PrimError

if TYPE_CHECKING:
    from torch import nn

MODELS = {
    "vlbert": "primtrain.models.vlbert:VLBert",
    "lxmert": "primtrain.models.lxmert:Lxmert",
}

VisualInput = Literal["all", "image", "none"]


class ModelConfig(BaseModel, frozen=True):
    """What builds a model and shapes its input. run.json stores it, so new fields need defaults."""

    name: str
    vocabulary_size: int
    feature_dim: int
    """0 for a text-only model."""
    max_tokens: int
    max_regions: int
    visual_input: VisualInput = "all"
    width: int
    depth: int
    vision_depth: int = 1
    cross_depth: int = 2
    heads: int
    dropout: float


def build_model(config: ModelConfig) -> nn.Module:
    if config.name not in MODELS:
        raise PrimError(f"This release has no model {config.name!r}. Upgrade primprep.")
    model: nn.Module = resolve_name(MODELS[config.name])(config)
    return model

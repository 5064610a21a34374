"""The architectures. A new one is a file here and an entry in `presets.MODELS`."""

from __future__ import annotations

import sys
from pathlib import Path
from pkgutil import resolve_name
from typing import TYPE_CHECKING, Literal

from pydantic import BaseModel, Field

from primschema import PrimError
from primtrain.models.presets import MODELS

if TYPE_CHECKING:
    from torch import nn

VisualInput = Literal["all", "image", "none"]


class ModelConfig(BaseModel, frozen=True):
    """The one argument of a model's class. Most fields are the flags of the same names.

    run.json stores it, so new fields need defaults, and defaults cannot change.
    """

    name: str
    vocabulary_size: int
    vocabulary: tuple[str, ...] = Field((), exclude=True, repr=False)
    """The tokens, by number. They have a file of their own."""
    answers: tuple[str, ...] = Field((), repr=False)
    """What each of a VQA model's logits stands for."""
    feature_dim: int
    """0 for a text-only model."""
    width: int
    dropout: float
    depth: int = 2
    max_tokens: int = 64
    max_regions: int = 100
    visual_input: VisualInput = "all"
    vision_depth: int = 1
    cross_depth: int = 2
    heads: int = 4
    kernel: int = 3
    clips: int = 16
    anchors: int = 16
    moment_features: Literal["pool", "conv"] = "pool"
    initialisation: Literal["published", "balanced"] = "published"
    lstm_layers: int = 1
    word_dim: int = 64
    frozen_words: bool = False
    """The word vectors are GloVe's, and are not trained."""


def build_model(config: ModelConfig) -> nn.Module:
    return find_class(config.name)(config)


def find_class(name: str) -> type[nn.Module]:
    """One of ours by its name, or a user's as module:Class."""
    from torch import nn

    if name not in MODELS and ":" not in name:
        raise PrimError(f"This release has no model {name!r}. Upgrade primprep.")
    if name not in MODELS and str(Path.cwd()) not in sys.path:
        sys.path.append(str(Path.cwd()))
    try:
        found = resolve_name(MODELS[name].home if name in MODELS else name)
    except (ImportError, AttributeError, ValueError) as error:
        raise PrimError(
            f"The model {name} cannot be imported: {error}. Its module must be installed, or lie "
            "in the current folder."
        ) from error
    if not (isinstance(found, type) and issubclass(found, nn.Module)):
        raise PrimError(f"The model {name} is not a subclass of torch.nn.Module.")
    return found

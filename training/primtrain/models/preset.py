"""A model's class, with the settings that it is trained with by default."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Any

from torch import nn

from primschema import PrimError
from primschema._shared.plugins import import_object
from primtrain.models.config import SHAPE_DEFAULTS, ModelConfig

Values = dict[str, Any]
WORD_SOURCES = ("glove", "word_model")
"""The settings that name pretrained word vectors."""


@dataclass(frozen=True)
class Preset:
    model_class: Callable[[ModelConfig], nn.Module]
    default: Values
    """Small enough for a CPU. It names every setting of `ModelConfig` that the model reads."""
    paper: Values = field(default_factory=dict)
    """What `profile='paper'` changes."""
    checks: Sequence[Callable[[ModelConfig], None]] = ()
    """Each raises PrimError for a shape that the model cannot have."""

    def values(self, profile: str) -> Values:
        return self.default | (self.paper if profile == "paper" else {})

    def build(self, config: ModelConfig) -> nn.Module:
        for check in self.checks:
            check(config)
        return self.model_class(config)


def user_preset(reference: str, like: Preset) -> Preset:
    """The preset of a user's `module:Class`. It is trained as `like` is, and gets every size."""
    found = import_object(reference)
    if not (isinstance(found, type) and issubclass(found, nn.Module)):
        raise PrimError(f"The model {reference} is not a subclass of torch.nn.Module.")
    # Pretrained vectors are copied into a layer that only our own models are known to have.
    default = {k: v for k, v in like.default.items() if k not in WORD_SOURCES}
    default.pop("method", None)  # What did not help our models may help theirs.
    if "unknown_words" in default:
        default["unknown_words"] = "mask"  # As the manual promises such a model.
    return Preset(found, {**SHAPE_DEFAULTS, **default}, like.paper)

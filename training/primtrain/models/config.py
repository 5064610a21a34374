"""The argument that every model is built from."""

from typing import Literal

from pydantic import BaseModel, Field

VisualInput = Literal["all", "image", "none"]


class ModelConfig(BaseModel, frozen=True):
    """The only argument of a model's class. Most fields are the settings of the same names.

    run.json stores it, so a new field needs a default, and no default can change.
    """

    name: str
    vocabulary_size: int
    vocabulary: tuple[str, ...] = Field(default=(), exclude=True, repr=False)
    """The tokens, in the order of their ids. A run stores them in vocabulary.json."""
    answers: tuple[str, ...] = Field(default=(), repr=False)
    """The answer that each of a VQA model's logits stands for."""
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
    neighbours: int = 0
    text_encoder: str | None = None
    kernel: int = 3
    clips: int = 16
    anchors: int = 16
    moment_features: Literal["pool", "conv"] = "pool"
    initialisation: Literal["published", "balanced"] = "published"
    lstm_layers: int = 1
    word_dim: int = 64
    frozen_words: bool = False
    """Whether the word vectors are pretrained, and are not trained further."""
    similarity: bool = False
    """Whether a row of features has one more column than `feature_dim`: its similarity."""
    unknown_words: Literal["mask", "skip"] = "mask"


INPUT_FIELDS = ("similarity", "unknown_words")
"""The settings of what a model is given, which only some tasks have."""
_FROM_THE_DATASET = ("vocabulary", "answers", "frozen_words")

SHAPE_DEFAULTS = {
    name: field.default
    for name, field in ModelConfig.model_fields.items()
    if not field.is_required() and name not in (*_FROM_THE_DATASET, *INPUT_FIELDS)
}
"""The optional fields that come from settings, and not from the dataset, with their defaults."""

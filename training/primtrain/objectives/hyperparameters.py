"""The values that a run trains with."""

import math
from pathlib import Path

from pydantic import BaseModel


class Hyperparameters(BaseModel, frozen=True):
    """The fields are those of `RunSettings`, with a value for each that the run needs.

    A default here applies if the user, the model's preset and the method all leave it open.
    """

    epochs: int
    seed: int = 0
    batch_size: int = 64
    learning_rate: float = 1e-3
    weight_decay: float = 0.01
    clip_norm: float = 1.0
    schedule: str = "linear"
    patience: int = 10
    snapshot_seconds: float = math.inf

    episodes: int | None = None
    shots: int | None = None
    meta_epochs: int = 1
    meta_batch_size: int = 4
    meta_learning_rate: float = 1e-4
    inner_steps: int = 1
    inner_learning_rate: float = 1e-2
    cuda_graph: bool = True

    invariant_weight: float | None = None
    ssl_weight: float | None = None
    contrastive_weight: float | None = None
    effect_warmup: float = 0.0
    effect_variant: str = "paper"

    glove: Path | None = None
    word_model: str | None = None
    max_answers: int | None = None

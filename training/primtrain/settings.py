"""What the commands can be told. Each field is a flag that later releases must keep."""

import warnings
from pathlib import Path
from typing import Any, ClassVar, Literal, Self

from pydantic import Field, NonNegativeInt, PositiveFloat, PositiveInt, model_validator

from primschema.support.settings import Settings
from primtrain.models import MODELS
from primtrain.objectives import METHODS

_MIN_EPOCHS, _MAX_EPOCHS = 3, 30
_ITEMS_PER_RUN = 1_000_000

with warnings.catch_warnings():
    # `--json` needs a field of that name, which pydantic still has as a deprecated method.
    warnings.filterwarnings("ignore", 'Field name "json"')

    class _CommonSettings(Settings):
        device: str = "auto"
        """cpu, cuda, cuda:N, or auto: a GPU if there is one."""
        workers: NonNegativeInt | None = None
        """Processes that read batches. [default: 0 on a CPU, up to 4 on a GPU]"""
        json: bool = False  # type: ignore[assignment]
        """Print the metrics as JSON."""


class EvalSettings(_CommonSettings):
    positional = ("run",)

    run: Path
    """The folder that `primtrain run` wrote."""
    dataset: str | None = None
    """Where the run's dataset is now, if it has moved."""


class RunSettings(_CommonSettings):
    positional = ("dataset",)
    profiles: ClassVar = {
        "paper": {
            "width": 384,
            "depth": 6,
            "heads": 6,
            "epochs": 15,
            "batch_size": 128,
            "learning_rate": 1e-4,
            "schedule": "constant",
        }
    }

    dataset: str
    """A dataset's folder, or a folder with one dataset in it."""
    out: Path | None = None
    """The run's folder. [default: a new one under runs/]"""
    overwrite: bool = False
    """Replace a different finished run in --out."""
    profile: Literal["default", "paper"] = "default"
    """paper: the published model size and learning rate. Other flags override it."""
    model: str = "vlbert"
    """The architecture."""
    method: str = "pretrain"
    """How it is trained."""
    seed: NonNegativeInt = 0
    """Decides the initial weights, the order, the masks and the dropout."""

    width: PositiveInt = 128
    """Size of a token's vector."""
    depth: PositiveInt = 2
    """Transformer layers."""
    heads: PositiveInt = 4
    """Attention heads."""
    dropout: float = Field(0.1, ge=0, lt=1)
    """Dropout rate, of vectors and of attention."""
    max_tokens: int = Field(64, ge=4)
    """Text tokens, with the two delimiters. A longer caption keeps the words nearest its pair."""
    max_regions: PositiveInt = 100
    """Feature rows of an image, the whole image among them. Later rows are left out."""

    epochs: PositiveInt | None = None
    """Passes over the training items. [default: 3 to 30, fewer for more items]"""
    batch_size: PositiveInt = 64
    """Items in a step."""
    learning_rate: PositiveFloat = 1e-3
    """AdamW's peak learning rate."""
    schedule: Literal["linear", "constant"] = "linear"
    """linear: warm up, then decay to zero."""
    clip_norm: PositiveFloat = 1.0
    """Largest norm of the gradient."""
    patience: NonNegativeInt = 10
    """Stop after this many epochs with no better val score; 0 never stops early."""
    precision: Literal["auto", "fp32", "bf16"] = "auto"
    """Of training; auto is bf16 on a GPU that has it. Scores are always computed in fp32."""

    @model_validator(mode="after")
    def _check(self) -> Self:
        for flag, name, known in (("model", self.model, MODELS), ("method", self.method, METHODS)):
            if name not in known:
                raise ValueError(f"--{flag} is {name!r}: choose from {', '.join(known)}")
        if self.width % self.heads:
            raise ValueError(f"--width {self.width} is not a multiple of --heads {self.heads}")
        return self

    def epochs_for(self, items: int) -> int:
        return self.epochs or min(max(round(_ITEMS_PER_RUN / items), _MIN_EPOCHS), _MAX_EPOCHS)

    def decisive(self) -> dict[str, Any]:
        """The settings that decide the result, as opposed to where it is computed and shown."""
        incidental = {"dataset", "out", "overwrite", *_CommonSettings.model_fields}
        return self.model_dump(mode="json", exclude=incidental)

"""What the commands can be told. Each field is a flag that later releases must keep."""

from pathlib import Path
from typing import Any, ClassVar, Literal, Self

from pydantic import (
    Field,
    NonNegativeInt,
    PositiveFloat,
    PositiveInt,
    field_validator,
    model_validator,
)

from primschema.support.settings import ReportSettings
from primtrain.models import MODELS, VisualInput
from primtrain.objectives import METHODS

SHAPE = (
    "model",
    "width",
    "depth",
    "vision_depth",
    "cross_depth",
    "heads",
    "max_tokens",
    "max_regions",
    "visual_input",
)
"""What a run takes over from --init, and cannot change."""

_PRETRAINING = {"epochs", "batch_size", "learning_rate", "precision"}
_EPISODIC = {"episodes", "shots", "meta_epochs", "meta_batch_size", "meta_learning_rate"}
_ADAPTATION = {"inner_steps", "inner_learning_rate"}
_LXMERT = {"vision_depth", "cross_depth"}
_PAPER_LXMERT = {"depth": 9, "vision_depth": 5, "cross_depth": 5}


class _CommonSettings(ReportSettings):
    device: str = "auto"
    """cpu, cuda, cuda:N, or auto: a GPU if there is one."""
    workers: NonNegativeInt | None = None
    """Processes that read batches. [default: 0 on a CPU, up to 4 on a GPU]"""


class EvalSettings(_CommonSettings):
    positional = ("run",)

    run: Path
    """The folder that `primtrain run` wrote."""
    dataset: str | None = None
    """Where the run's dataset is now, if it has moved."""


class _TrainingSettings(_CommonSettings):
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
            "meta_batch_size": 8,
            "meta_learning_rate": 5e-5,
            "inner_learning_rate": 5e-5,
        }
    }

    dataset: str
    """A dataset's folder, or a folder with one dataset in it."""
    out: Path | None = None
    """The folder to write. [default: one under runs/]"""
    overwrite: bool = False
    """Replace a different finished run in --out."""
    profile: Literal["default", "paper"] = "default"
    """paper: the published model size and learning rates. Other flags override it."""
    model: str = "vlbert"
    """vlbert or lxmert."""
    init: Path | None = None
    """A finished run on the same items, whose model takes the place of pre-training."""
    seed: NonNegativeInt = 0
    """Decides the initial weights, the order, the masks and the dropout."""

    width: PositiveInt = 128
    """Size of a token's vector."""
    depth: PositiveInt = 2
    """Transformer layers; in LXMERT, those of the text alone."""
    vision_depth: NonNegativeInt = 1
    """LXMERT's layers of the regions alone."""
    cross_depth: PositiveInt = 2
    """LXMERT's cross layers."""
    heads: PositiveInt = 4
    """Attention heads."""
    dropout: float = Field(0.1, ge=0, lt=1)
    """Dropout rate, of vectors and of attention."""
    max_tokens: int = Field(64, ge=4)
    """Text tokens, with the two delimiters. A longer caption keeps the words nearest its pair."""
    max_regions: PositiveInt = 100
    """Feature rows of an image, the whole image among them. Later rows are left out."""
    visual_input: VisualInput = "all"
    """The ablations: image zeroes every region but the whole image, and none zeroes that too."""

    epochs: PositiveInt | None = None
    """Passes of pre-training; after --init, of the one stage. [default: 3 to 30, by the items]"""
    batch_size: PositiveInt = 64
    """Items in a step of pre-training."""
    learning_rate: PositiveFloat = 1e-3
    """AdamW's peak learning rate in pre-training."""
    precision: Literal["auto", "fp32", "bf16"] = "auto"
    """Of pre-training; auto is bf16 on a GPU that has it. Episodes and scores are in fp32."""

    episodes: PositiveInt | None = None
    """Use only this many of the dataset's episodes."""
    meta_epochs: PositiveInt | None = None
    """Passes over the episodes. [default: 1]"""
    meta_batch_size: PositiveInt = 4
    """Episodes in a step."""
    meta_learning_rate: PositiveFloat = 1e-4
    """AdamW's peak learning rate on episodes."""
    inner_steps: PositiveInt | None = None
    """Steps of adaptation to a support set. [default: 1, but 3 for reptile]"""
    inner_learning_rate: PositiveFloat = 1e-2
    """The size of those steps, which are plain gradient descent."""

    schedule: Literal["linear", "constant"] = "linear"
    """linear: warm up, then decay to zero."""
    clip_norm: PositiveFloat = 1.0
    """Largest norm of the gradient."""
    patience: NonNegativeInt = 10
    """Stop after this many epochs with no better val score; 0 never stops early."""

    @classmethod
    def resolve(cls, **given: Any) -> Self:
        if (given.get("profile"), given.get("model")) == ("paper", "lxmert"):
            given = _PAPER_LXMERT | given
        return super().resolve(**given)

    @model_validator(mode="after")
    def _check_model(self) -> Self:
        if self.model not in MODELS:
            raise ValueError(f"--model is {self.model!r}: choose from {', '.join(MODELS)}")
        if self.width % self.heads and not self.init:
            raise ValueError(f"--width {self.width} is not a multiple of --heads {self.heads}")
        return self


class RunSettings(_TrainingSettings):
    method: str | None = None
    """pretrain, or what follows it: maml, fomaml, reptile, finetune. [default: maml]"""
    shots: PositiveInt | None = None
    """Use only this many items of each of an episode's three lists."""

    @model_validator(mode="after")
    def _check_method(self) -> Self:
        if self.method is not None and self.method not in METHODS:
            raise ValueError(f"--method is {self.method!r}: choose from {', '.join(METHODS)}")
        return self

    @property
    def pretrains(self) -> bool:
        return self.method == "pretrain" or self.init is None

    def chosen(self) -> set[str]:
        """The settings that were given, other than by the profile."""
        preset = self.profiles.get(self.profile, {})
        return {name for name in self.model_fields_set if getattr(self, name) != preset.get(name)}

    def unused(self) -> set[str]:
        """The settings that have no bearing on this model and method."""
        unused = set() if self.model == "lxmert" else set(_LXMERT)
        if not self.pretrains:
            unused |= _PRETRAINING
        if self.method == "pretrain":
            unused |= _EPISODIC
        if self.method in ("pretrain", "finetune"):
            unused |= _ADAPTATION
        return unused

    def decisive(self) -> dict[str, Any]:
        """The settings that decide the result, as opposed to where it is computed and shown."""
        incidental = {"dataset", "out", "overwrite", "init", *_CommonSettings.model_fields}
        return self.model_dump(mode="json", exclude=incidental | self.unused())


class StudySettings(_TrainingSettings):
    shots: tuple[PositiveInt, ...] | None = None
    """The values of K, with commas between. [default: 2, 4, 8, ... up to the dataset's]"""

    @field_validator("shots", mode="before")
    @classmethod
    def _split(cls, shots: object) -> object:
        return shots.split(",") if isinstance(shots, str) else shots

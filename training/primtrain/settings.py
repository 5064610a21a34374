"""What the commands can be told. Each field is a flag that later releases must keep."""

from pathlib import Path
from typing import Annotated, Literal, Self

from pydantic import (
    BeforeValidator,
    Field,
    NonNegativeFloat,
    NonNegativeInt,
    PositiveFloat,
    PositiveInt,
    model_validator,
)

from primschema._shared.settings import Settings
from primtrain.models import VisualInput
from primtrain.models.presets import MODELS

_WithCommas = BeforeValidator(lambda given: given.split(",") if isinstance(given, str) else given)
_Share = Annotated[float, Field(ge=0, le=1)]


class HardwareSettings(Settings):
    device: str = "auto"
    """cpu, cuda, cuda:N, or auto: a GPU if there is one."""
    workers: NonNegativeInt | None = None
    """Processes that read batches. [default: 0 on a CPU, up to 4 on a GPU]"""


class _TrainingSettings(HardwareSettings):
    """A default that is "by the model" is a placeholder, which `planning.settle` replaces."""

    dataset: str
    """A dataset's folder or URL, or a folder with one dataset in it."""
    out: Path | None = None
    """The folder to write. An unfinished run in it is resumed. [default: one under runs/]"""
    overwrite: bool = False
    """Start afresh, whatever run --out holds."""
    snapshot_seconds: NonNegativeFloat = 300
    """How often, within an epoch, to save what resuming needs."""
    profile: Literal["default", "paper"] = "default"
    """paper: the published model size and hyper-parameters. Other flags override it."""
    model: str | None = None
    """vlbert, lxmert, 2d-tan, ms-2d-tan, glt or module:Class. [default: vlbert, 2d-tan or glt]"""
    init: Path | None = None
    """A finished run on the same items to start from. It takes the place of pre-training."""
    seed: NonNegativeInt = 0
    """Decides the initial weights, the order, the masks and the dropout."""

    width: PositiveInt = 1
    """Size of the model's vectors. [default: by the model]"""
    depth: PositiveInt = 1
    """Transformer layers (LXMERT's of the text alone), or convolutions. [default: by the model]"""
    vision_depth: NonNegativeInt = 1
    """LXMERT's layers of the regions alone."""
    cross_depth: PositiveInt = 2
    """LXMERT's cross layers."""
    heads: PositiveInt = 4
    """Attention heads."""
    dropout: float = Field(0, ge=0, lt=1)
    """Dropout rate. [default: by the model]"""
    max_tokens: int = Field(64, ge=4)
    """The longest text that is read; in GLT, sentence. [default: by the model]"""
    max_regions: PositiveInt = 100
    """Feature rows that VL-BERT and LXMERT read, the whole image among them."""
    visual_input: VisualInput = "all"
    """Their ablations: image zeroes every region but the whole image, and none zeroes that too."""

    epochs: PositiveInt | None = None
    """Passes over the items; after --init, of the one stage. [default: 3 to 30, by the items]"""
    batch_size: PositiveInt = 1
    """Items in a step, over all ranks. [default: by the model]"""
    learning_rate: PositiveFloat = 1
    """AdamW's peak learning rate. [default: by the model]"""
    weight_decay: NonNegativeFloat = 0
    """AdamW's, on matrices. [default: by the model]"""
    precision: Literal["auto", "fp32", "bf16"] = "auto"
    """auto is bf16 on a GPU that has it. Episodes and scores are always in fp32."""
    schedule: Literal["linear", "constant"] = "linear"
    """linear: warm up, then decay to zero."""
    clip_norm: PositiveFloat = 1
    """Largest norm of the gradient. [default: by the model]"""
    patience: NonNegativeInt = 10
    """Stop after this many epochs with no better val score; 0 never stops early."""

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

    @model_validator(mode="after")
    def _check_model(self) -> Self:
        if self.model and self.model not in MODELS and ":" not in self.model:
            raise ValueError(
                f"--model is {self.model!r}: choose from {', '.join(MODELS)}, or give module:Class"
            )
        return self


class RunSettings(_TrainingSettings):
    method: str | None = None
    """For compositions: pretrain, or what follows it: maml, fomaml, reptile, finetune. Otherwise
    effects or baseline. [default: maml, or effects]"""
    shots: PositiveInt | None = None
    """Use only this many items of each of an episode's three lists."""

    invariant_weight: NonNegativeFloat = 0
    """Of the model's own loss on the invariant sample. [default: the paper's for the task]"""
    ssl_weight: NonNegativeFloat = 0
    """Of the loss on the equivariant sample. [default: the paper's for the task]"""
    contrastive_weight: NonNegativeFloat = 0
    """Of the contrastive loss. [default: the paper's for the task]"""

    kernel: PositiveInt = 3
    """The side of a convolution over a map of moments; odd."""
    clips: PositiveInt = 1
    """The side of 2D-TAN's map; MS-2D-TAN's window and longest moment. [default: by the model]"""
    anchors: PositiveInt = 1
    """Moments up to this long begin at every clip; longer ones thin out. [default: by the model]"""
    moment_features: Literal["pool", "conv"] = "pool"
    """How 2D-TAN makes a moment's feature from its clips'."""
    initialisation: Literal["published", "balanced"] = "balanced"
    """A grounding model's start. The published one needs thousands of steps to get going."""
    lstm_layers: NonNegativeInt = 0
    """Over the words; 0 gives GLT none. [default: by the model]"""
    word_dim: PositiveInt = 64
    """Size of a grounding model's learnt word vectors."""
    glove: Path | None = None
    """A GloVe text file, whose frozen vectors take their place."""
    max_answers: PositiveInt = 3129
    """A VQA model chooses among this many of the commonest training answers."""


class StudySettings(_TrainingSettings):
    shots: Annotated[tuple[PositiveInt, ...] | None, _WithCommas] = None
    """The values of K, with commas between. [default: 2, 4, 8, ... up to the dataset's]"""


class TrainedSettings(HardwareSettings):
    run: Path
    """The folder that `primtrain run` wrote."""
    dataset: str | None = None
    """Where the run's dataset is now, if it has moved."""


class EvalSettings(TrainedSettings):
    sensitivity: bool = False
    """Replace critical words in the texts, and write sensitivity.csv and .png into the run."""
    kappa: Annotated[tuple[_Share, ...], _WithCommas] = (0.1, 0.25, 0.5, 0.75, 1)
    """The shares of critical words to replace. [default: 0.1,0.25,0.5,0.75,1]"""
    split: str | None = None
    """The split of that test. [default: novel_composition, closure or test]"""

    @model_validator(mode="after")
    def _check_test(self) -> Self:
        if not self.sensitivity and {"kappa", "split"} & self.model_fields_set:
            raise ValueError("--kappa and --split are for --sensitivity")
        return self


class PredictSettings(TrainedSettings):
    out: Path | None = None
    """A .jsonl or .parquet file. [default: predictions.jsonl in the run]"""


class ScoreSettings(Settings):
    dataset: str
    """The dataset's folder or URL."""
    predictions: Path
    """A .jsonl, .json, .csv or .parquet file, with a row for each item of some scored splits."""
    out: Path | None = None
    """A folder for metrics.json and the items' scores, which `primtrain compare` reads."""


class CompareSettings(Settings):
    runs: list[Path]
    """Folders from `run` or `score`. The others are compared with the first."""
    metric: str | None = None
    """[default: accuracy, or R1@0.5]"""
    out: Path = Path("comparison.png")
    """The plot. A CSV file of its figures goes beside it."""

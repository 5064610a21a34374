"""The keywords of the API. Each is also a flag and a TOML key, which later releases must keep.

The right value of many depends on the model, and so on the dataset's task. Those default to None.
A run records the values that it used, as `Run.settings`.
"""

import re
from pathlib import Path
from typing import Any, Literal, Self

from pydantic import (
    Field,
    NonNegativeFloat,
    NonNegativeInt,
    PositiveFloat,
    PositiveInt,
    field_validator,
    model_validator,
)

from primschema._shared.columns_setting import ColumnsSetting
from primschema._shared.settings import (
    DatasetSetting,
    OptionalDataset,
    OptionalPath,
    PathSetting,
    Settings,
    default,
)
from primschema._shared.suggestions import suggestion
from primtrain.models import VisualInput
from primtrain.setting_types import (
    Counts,
    Grid,
    ModelName,
    ModelSpecs,
    Names,
    OptionalResultPath,
    ResultPath,
    ResultPaths,
    Seeds,
    Shares,
    Splits,
)

SHUFFLE_BUFFER = 1024
CACHE_GB = 20.0


class DeviceSettings(Settings):
    device: str = "auto"
    """cpu, cuda, cuda:N, or auto, which uses a GPU if there is one."""

    @field_validator("device")
    @classmethod
    def _check_device(cls, device: str) -> str:
        if not re.fullmatch(r"auto|cpu|cuda(:[0-9]+)?", device):
            raise ValueError("choose auto, cpu, cuda or cuda:N")
        return device


class HardwareSettings(DeviceSettings):
    workers: NonNegativeInt | None = None
    """How many processes load batches. [default: 0 on a CPU, up to 4 on a GPU]"""


class _TrainingSettings(HardwareSettings):
    dataset: DatasetSetting = Field(kw_only=False)
    """A dataset's folder or URL, or a folder with one dataset in it."""
    out: OptionalPath = default(None)
    """The folder to write. An unfinished run in it is resumed. [default: a folder in runs/]"""
    overwrite: bool = False
    """Start afresh, and replace any run that is in `out=`."""
    snapshot_seconds: NonNegativeFloat = 300
    """How often, within an epoch, to save the state that resuming needs."""
    stream: bool | None = None
    """Read the training items' tars in sequence, and shuffle them in a buffer.
    [default: if the dataset is a URL or `cache=` is given. A run resumes as it began]"""
    shuffle_buffer: PositiveInt = SHUFFLE_BUFFER
    """How many images or videos a stream shuffles together."""
    cache: OptionalPath = default(None)
    """A local folder in which a stream keeps what it reads, for later epochs and runs."""
    cache_gb: PositiveFloat = CACHE_GB
    """The most that `cache=` may hold, in gigabytes."""
    profile: Literal["default", "paper"] = "default"
    """paper chooses the published model size and hyperparameters. Other settings override it."""
    model: ModelName = default(None)
    """vlbert, lxmert, span-conv, 2d-tan, ms-2d-tan, glt, clip[:SPEC], or your own as module:Class.
    [default: vlbert, span-conv or glt, by the task. 2d-tan in the paper profile, or if you give
    one of its settings]"""
    init: OptionalResultPath = default(None)
    """A finished run on the same items to start from. It replaces pre-training."""
    init_stage: Literal["final", "pretrained"] = "final"
    """Which of that run's models to start from. pretrained is the one before its episodes."""
    features: str | None = None
    """A layer of features to train on, in place of the dataset's stored ones.
    [default: the stored ones, or the layer that the run in `init=` used]"""
    seed: NonNegativeInt = 0
    """The seed of the initial weights, the order, the masks and the dropout."""

    width: PositiveInt | None = None
    """The model's hidden size. [default: by the model]"""
    depth: PositiveInt | None = None
    """The number of transformer or convolution layers. In LXMERT, of text-only layers.
    [default: by the model]"""
    vision_depth: NonNegativeInt | None = None
    """The number of LXMERT's vision-only layers. [default: by the profile]"""
    cross_depth: PositiveInt | None = None
    """The number of LXMERT's cross-attention layers. [default: by the profile]"""
    heads: PositiveInt | None = None
    """The number of attention heads. [default: by the profile]"""
    neighbours: NonNegativeInt | None = None
    """VL-BERT shows each hidden word this many words on either side, and the whole image,
    directly. It then learns far sooner. [default: 3, but 0 in the paper profile]"""
    dropout: float | None = Field(default=None, ge=0, lt=1)
    """The dropout rate. [default: by the model]"""
    max_tokens: int | None = Field(default=None, ge=4)
    """The most tokens that are read of a text, or in GLT of a sentence. [default: by the model]"""
    max_regions: PositiveInt | None = None
    """The most regions that VL-BERT and LXMERT read, counting the whole image. [default: 100]"""
    visual_input: VisualInput | None = None
    """An ablation of those two: image zeroes every region but the whole image, and none zeroes
    that too. [default: all]"""
    text_encoder: str | None = None
    """A pretrained model like BERT, by its name on the Hugging Face hub or its folder. It stays
    frozen, and those two read its output too. It needs transformers. [default: none]"""

    correction: bool | None = None
    """Choose a pair's two words together, and favour pairs that training lacks. The uncorrected
    scores are reported too. [default: on, but not for your own model or in the paper profile]"""
    discount: NonNegativeFloat | None = None
    """How much the correction favours a pair that is rarer in training than by chance.
    [default: the best on the dataset's validation pairs if it has any, and otherwise 0.7]"""
    phrase_weight: NonNegativeFloat | None = None
    """The weight of CLIP's score for the phrase, in a dataset with CLIP's features.
    [default: the best on the dataset's validation pairs if it has any, and otherwise 50]"""

    epochs: PositiveInt | None = None
    """Passes over the training items. With `init=` and a method that uses episodes, passes over
    the episodes. For CLIP, over the images. [default: 3 to 30, fewer for a larger dataset]"""
    batch_size: PositiveInt | None = None
    """The items in a step, counted over all ranks. [default: by the model]"""
    learning_rate: PositiveFloat | None = None
    """AdamW's peak learning rate. [default: by the model]"""
    weight_decay: NonNegativeFloat | None = None
    """AdamW's weight decay, which applies to matrices only. [default: by the model]"""
    precision: Literal["auto", "fp32", "bf16"] = "auto"
    """auto is bf16 on a GPU that has it. Episodes and evaluation always use fp32. A CLIP model is
    also scored in this precision, and for it auto is bf16 on a CPU that has it too."""
    schedule: Literal["linear", "constant"] | None = None
    """The learning rate schedule. linear warms up and then decays to zero.
    [default: linear, but constant in the paper profile]"""
    clip_norm: PositiveFloat | None = None
    """Clip the gradient to this norm. [default: by the model]"""
    patience: NonNegativeInt | None = None
    """Stop after this many epochs with no better val score. 0 never stops early.
    [default: 10, but 0 in a grounding model's paper profile]"""

    episodes: PositiveInt | None = None
    """Use only this many of the dataset's episodes."""
    meta_epochs: PositiveInt | None = None
    """Passes over the episodes. [default: 1]"""
    meta_batch_size: PositiveInt | None = None
    """The episodes in a step. [default: by the profile]"""
    meta_learning_rate: PositiveFloat | None = None
    """AdamW's peak learning rate on episodes. [default: by the profile]"""
    inner_steps: PositiveInt | None = None
    """Gradient steps that adapt the model to a support set. [default: 1, but 3 for reptile]"""
    inner_learning_rate: PositiveFloat | None = None
    """The learning rate of those steps, which use plain SGD. [default: by the profile]"""
    cuda_graph: bool = True
    """On a GPU, replay each episode's kernels from a CUDA graph."""

    @field_validator("text_encoder")
    @classmethod
    def _locate_encoder(cls, name: str | None) -> str | None:
        """A run is scored again from wherever the user then is."""
        folder = Path(name or "").expanduser()
        return str(folder.resolve()) if name and folder.is_dir() else name


class RunSettings(_TrainingSettings):
    method: str | None = None
    """For compositions: pretrain, or pre-training followed by maml, fomaml, reptile or finetune.
    For VQA and grounding: effects or baseline. For CLIP: negatives or contrastive.
    [default: maml, baseline or negatives. effects in the paper profile, for your own model, or if
    you give a setting of the effect losses]"""
    shots: PositiveInt | None = None
    """Use only this many items from each of an episode's three lists."""

    invariant_weight: NonNegativeFloat | None = None
    """The weight of the model's own loss on the invariant sample. [default: the paper's]"""
    ssl_weight: NonNegativeFloat | None = None
    """The weight of the loss on the equivariant sample. [default: the paper's]"""
    contrastive_weight: NonNegativeFloat | None = None
    """The weight of the contrastive loss. [default: the paper's]"""
    effect_warmup: float | None = Field(default=None, ge=0, lt=1)
    """The share of the epochs that pass before the effect losses start. The checkpoint comes from
    a later epoch. [default: 0]"""
    effect_variant: Literal["paper", "official", "replace"] | None = None
    """official has the masks, the anchor and the two steps of the paper's code for grounding.
    replace puts other words in place of masked ones, in graded amounts. [default: paper]"""

    kernel: PositiveInt | None = None
    """The kernel size of the convolutions in a grounding model. It must be odd.
    [default: by the model]"""
    clips: PositiveInt | None = None
    """The parts that span-conv and 2D-TAN divide a video into, or MS-2D-TAN's window and longest
    moment. [default: by the model]"""
    anchors: PositiveInt | None = None
    """Candidate moments up to this long start at every clip. Longer ones are sparser.
    [default: by the model]"""
    moment_features: Literal["pool", "conv"] | None = None
    """How 2D-TAN combines the features of a moment's clips. [default: pool]"""
    initialisation: Literal["published", "balanced"] | None = None
    """How the weights of the two TANs start. From published, learning takes thousands of steps
    to begin. [default: balanced, but published in the paper profile]"""
    lstm_layers: NonNegativeInt | None = None
    """The number of LSTM layers over the words. GLT can have 0. [default: by the model]"""
    word_dim: PositiveInt | None = None
    """The size of a grounding model's learnt word vectors. [default: by the profile]"""
    glove: OptionalPath = default(None)
    """A GloVe text file. Its frozen vectors replace the learnt ones."""
    word_model: str | None = None
    """A model like BERT, on the Hugging Face hub or in a folder, to make frozen word vectors in
    place of GloVe's. It needs transformers."""
    similarity: bool | None = None
    """Give a grounding model each clip's visual_similarity to the query.
    [default: for span-conv, if the dataset has it]"""
    unknown_words: Literal["skip", "mask"] | None = None
    """What a grounding or VQA model gets for a word outside its vocabulary: nothing, or the mask
    token. [default: skip, but mask in the paper profile and for your own model]"""
    max_answers: PositiveInt | None = None
    """A VQA model chooses among this many of the commonest training answers. [default: 3129]"""

    towers: Literal["text", "both"] | None = None
    """Which of a CLIP model's towers train. both needs a layer of images. [default: text]"""
    tuned_layers: PositiveInt | None = None
    """How many of a tower's top layers train. With as many as it has, its embeddings train too.
    [default: 2]"""
    tuned_share: float | None = Field(default=None, gt=0, le=1)
    """The final CLIP model is this share of the tuned weights, and the rest of the original ones.
    [default: 0.5]"""
    negatives: str | None = None
    """The layer of negatives for a CLIP model, if the dataset has several."""
    negatives_per_caption: PositiveInt | None = None
    """The most negatives that a caption brings to a step. [default: 4]"""
    negative_weight: NonNegativeFloat | None = None
    """The weight of the loss between a caption and its own negative. With 0, the loss is
    NegCLIP's. [default: 1]"""


class SweepSettings(RunSettings):
    out: OptionalPath = default(None)
    """The folder for the runs, their tables and their plot. [default: a folder in runs/]"""
    overwrite: bool = False
    """Train every run afresh, even one that has finished."""
    seeds: Seeds = default(None)
    """The seeds of each variant, such as 0,1,2. {seed} in `init=` stands for each of them.
    [default: `seed=` alone]"""
    vary: Grid = default(None)
    """A setting and its values, such as method=baseline,effects. With several, every combination
    is run. The value default leaves the setting open."""
    preset: (
        Literal["effect-losses", "meta-learning", "visual-input", "episodes", "shots"] | None
    ) = None
    """One of the papers' ablations."""
    metric: Names = default(None)
    """The metrics to compare, such as R1@0.5,mIoU. [default: the task's main one]"""
    validation_only: bool = False
    """Score and show only the validation splits, to choose settings by. Without it, the same sweep
    then scores the test splits, and does not train again."""
    jobs: PositiveInt | None = None
    """How many runs train at once. [default: one for each GPU, or else for each core]"""

    @field_validator("vary")
    @classmethod
    def _check_grid(cls, grid: dict[str, list[Any]]) -> dict[str, list[Any]]:
        for name, values in grid.items():
            if name == "seed":
                raise ValueError("give the seeds with `seeds=`")
            if name not in RunSettings.model_fields:
                nearest = suggestion(name, RunSettings.model_fields)
                raise ValueError(f"{name} is no setting of a run.{nearest}")
            if name in ("out", "overwrite", *HardwareSettings.model_fields):
                raise ValueError(f"{name} does not change a run's result")
            if not values or "" in values:
                raise ValueError(f"{name} lacks a value")
        return grid


class StudySettings(_TrainingSettings):
    shots: Counts = default(None)
    """The numbers of shots to try, such as 2,4,8. [default: 2, 4, 8, ... up to the dataset's]"""


class SavedRunSettings(HardwareSettings):
    run: ResultPath = Field(kw_only=False)
    """A run's folder."""
    dataset: OptionalDataset = default(None)
    """Where the run's dataset is now, if it has moved."""


class EvalSettings(SavedRunSettings):
    sensitivity: bool = False
    """Test how predictions change when nouns, verbs, adjectives and adverbs are replaced. This
    writes sensitivity.csv and sensitivity.png into the run."""
    kappa: Shares = default((0.1, 0.25, 0.5, 0.75, 1))
    """The shares of those words to replace. [default: 0.1,0.25,0.5,0.75,1]"""
    split: str | None = None
    """The split that the test uses. [default: novel_composition, closure, test_b or test]"""

    @model_validator(mode="after")
    def _check_test(self) -> Self:
        if not self.sensitivity and {"kappa", "split"} & self.model_fields_set:
            raise ValueError("`kappa=` and `split=` are for `sensitivity=True`")
        return self


class PredictSettings(SavedRunSettings):
    out: OptionalPath = default(None)
    """A .jsonl, .json or .parquet file. [default: predictions.jsonl in the run]"""
    format: Literal["primtrain", "vqa", "moment-detr"] | None = None
    """vqa is the VQA challenge's result file, and moment-detr is Moment-DETR's, with scores. Both
    use the source's ids. [default: vqa for a VQA run's .json file, otherwise primtrain]"""
    split: Splits = default(None)
    """The splits to predict, such as val,test. [default: val and the test splits, but no val in a
    result file]"""

    @model_validator(mode="after")
    def _check_suffix(self) -> Self:
        if self.out and self.out.suffix not in (".jsonl", ".json", ".parquet"):
            raise ValueError(f"`out='{self.out}'` must end in .jsonl, .json or .parquet")
        return self


class ScoreSettings(Settings):
    dataset: DatasetSetting = Field(kw_only=False)
    """The dataset's folder or URL."""
    predictions: ResultPath = Field(kw_only=False)
    """A .jsonl, .json, .csv or .parquet file, with a row for each item of the splits to score."""
    out: OptionalPath = default(None)
    """A folder for metrics.json and each item's scores. It can then be compared like a run."""
    columns: ColumnsSetting = default([])
    """The titles of the file's columns, where they are not the usual ones, each as COLUMN=TITLE,
    such as answer=output."""
    negatives: str | None = None
    """The layer of negatives whose choices the file scores, if the dataset has several."""


class ZeroShotSettings(DeviceSettings):
    dataset: DatasetSetting = Field(kw_only=False)
    """A choices dataset, or a composition dataset with negatives, as a folder or URL."""
    model: ModelSpecs = default(["clip"])
    """clip, clip:MODEL:TAG, clip:hf-hub:REPOSITORY or clip:local-dir:DIR. Give several to compare
    them. [default: clip, which is OpenAI's ViT-B/32]"""
    out: OptionalPath = default(None)
    """The folder to write. Several models each get a folder in it. [default: a folder in runs/]"""
    split: Splits = default(None)
    """The splits to score, such as val,test. [default: all but train]"""
    layer: str | None = None
    """The layer of images, or of the model's own embeddings, to read. [default: embeddings that
    the model made, if the dataset has any, and otherwise its images]"""
    negatives: str | None = None
    """The layer of negatives, if the dataset has several."""
    retrieval: bool = True
    """Also score retrieval between a composition dataset's images and all their captions."""
    precision: Literal["fp32", "bf16"] = "fp32"
    """bf16 is quicker on a GPU or a recent CPU, and changes a few close choices."""


class CompareSettings(Settings):
    runs: ResultPaths = Field(kw_only=False, min_length=1)
    """Runs, or folders of scored predictions. Each is compared with the first."""
    metric: Names = default(None)
    """The metrics to compare, such as R1@0.5,mIoU. [default: the task's main one]"""
    split: Splits = default(None)
    """The splits to show, such as val,test. [default: all]"""
    out: PathSetting = default(Path("comparison.png"))
    """The plot to write: .png, .pdf or .svg. Its numbers go beside it, as CSV, Markdown and
    LaTeX."""

    @model_validator(mode="after")
    def _check_suffix(self) -> Self:
        if self.out.suffix not in (".png", ".pdf", ".svg"):
            raise ValueError(f"`out='{self.out}'` must end in .png, .pdf or .svg")
        return self

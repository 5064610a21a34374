"""The settings of each command. Every field is a flag and a key of the --config file."""

from abc import abstractmethod
from collections.abc import Mapping
from pathlib import Path
from typing import Any, ClassVar, Literal, Self

from pydantic import Field, model_validator

from primschema._shared.settings import ReportSettings, Settings
from primschema.mask_rates import MaskRates

Profiles = Mapping[str, Mapping[str, Any]]

_EPISODES = 400


class EngineSettings(ReportSettings):
    scheduler: str | None = None
    """The address of a running Dask scheduler, whose workers see the same files."""
    cache: Path | None = None
    """Where finished work is kept [default: $PRIMPREP_CACHE, or ~/.cache/primprep]."""


class PipelineSettings(EngineSettings):
    workers: int | None = Field(default=None, ge=1)
    """Local worker processes [default: one for each core, as memory allows]."""
    device: Literal["auto", "cpu", "cuda"] = "auto"
    """Where models run."""
    profile: Literal["default", "paper"] = "default"
    """`paper` chooses the papers' back ends; a flag still wins."""
    drop_budget: float = Field(default=0.01, ge=0, le=1)
    """The share of media, texts or boxes that may be bad; five always may."""

    @model_validator(mode="after")
    def _one_cluster(self) -> Self:
        if self.workers and self.scheduler:
            raise ValueError("--workers sizes a local cluster, so it cannot go with --scheduler")
        return self


class DatasetSettings(PipelineSettings):
    source: Path | None = None
    """The corpus: a folder as downloaded, or JSON Lines [default: the generated sample]."""
    out: Path | None = None
    """The dataset's folder [default: a folder in shards/]."""
    images: Path | None = None
    """The images' folder, if it is not in the source."""
    skip_missing: bool = False
    """Use only the media that are present."""
    stretched_images: bool = False
    """The images are copies stretched to another shape, so scale their boxes along each axis."""
    regions: str = "timm"
    """The feature model: timm[:MODEL], clip[:SPEC], detectron2[:ZOO_NAME or CONFIG], or none."""
    region_weights: str | None = None
    """A checkpoint for the --regions model."""
    features: Path | None = None
    """Features to import: HDF5, .npz, a folder of .npy or .npz, or bottom-up-attention TSV."""
    features_model: str | None = None
    """clip[:SPEC], if the imported rows are that model's image embeddings. It then scores them
    without the images or videos."""
    precision: Literal["auto", "fp32", "fp16", "bf16"] = "auto"
    """Of the vision models; auto is fp16 on a GPU, bf16 where a CPU has it and the model has been
    checked in it, and otherwise fp32."""
    shard_size: int = Field(default=1000, ge=1, le=100_000)
    """Images or videos in a shard."""
    seed: int = 0
    """Of every random choice."""
    dry_run: bool = False
    """Show split sizes, disk space and cached stages, and open no image or video."""

    @property
    @abstractmethod
    def usual_name(self) -> str: ...

    @property
    def folder(self) -> Path:
        return self.out or Path("shards") / self.usual_name

    @model_validator(mode="after")
    def _flags_have_a_use(self) -> Self:
        if self.region_weights and self.regions == "none":
            raise ValueError("--region-weights has no use with --regions none")
        if self.features_model and not self.features:
            raise ValueError(
                "--features-model says what made --features; to compute features, use --regions"
            )
        return self


class CaptionSettings(PipelineSettings):
    parser: str = "builtin"
    """builtin, stanza[:DIR] or spacy[:MODEL]."""
    year: int | None = None
    """Which COCO to read, where the source has both 2014 and 2017 [default: 2014]."""


class BuildSettings(CaptionSettings, DatasetSettings):
    positional: ClassVar[tuple[str, ...]] = ("dataset",)
    profiles: ClassVar[Profiles] = {"paper": {"parser": "stanza", "regions": "detectron2"}}

    dataset: Literal["compcoco", "compflickr", "custom"]
    """What to build. `custom` takes a corpus in any layout."""
    boxes: Literal["annotations", "none"] = "annotations"
    """`none` gives each image one feature row, of the whole of it."""
    holdout: str = "all"
    """The pairs to hold out: all 24, fold 1, 2, 3 or 4, or a text, CSV or JSON file."""
    synonyms: Path | None = None
    """The published synonym lists, as a folder or one JSON file [default: the project's own]."""
    image_lists: Path | None = None
    """A split to follow exactly: a file of export-split, or the published dataset_splits_N.json
    or their folder."""
    shots: int | None = Field(default=None, ge=1)
    """Items in each of an episode's three lists [default: 32, or fewer on a small corpus]."""
    episodes: int = Field(default=_EPISODES, ge=1)
    """How many episodes to draw."""

    @property
    def usual_name(self) -> str:
        return self.dataset

    @classmethod
    def resolve(cls, **given: Any) -> Self:
        if given.get("features"):
            given.setdefault("regions", "none")
        return super().resolve(**given)

    @model_validator(mode="after")
    def _one_source_of_features(self) -> Self:
        if self.features and self.regions != "none":
            raise ValueError("--features takes the place of --regions")
        if self.features and self.boxes == "none":
            raise ValueError("--features brings its own rows, so --boxes has no use with it")
        return self


class EffectsSettings(DatasetSettings):
    profiles: ClassVar[Profiles] = {
        "paper": {"tagger": "nltk", "clip_seconds": 0.64, "region_similarity": "cosine"}
    }

    task: Literal["vqa", "tvg"]
    """Visual question answering, or temporal video grounding."""
    videos: Path | None = None
    """The videos' folder."""
    clip_seconds: float = Field(default=1.0, ge=0.01)
    """The length of a clip, where features are not imported."""
    closure: Path | None = None
    """CLOSURE's folder, if it is not in or beside CLEVR's."""
    boxes: Literal["annotations", "detections", "grid", "none"] = "annotations"
    """Where regions come from, unless --features has them. Detections need Detectron2. With
    `none`, the whole image is the one region."""
    max_detections: int = Field(default=36, ge=1, le=999)
    """The most boxes that --boxes detections keeps for an image."""
    tagger: str = "builtin"
    """builtin, nltk[:DIR], stanza[:DIR] or spacy[:MODEL]."""
    scorer: str | None = None
    """clip[:MODEL:TAG], clip:hf-hub:REPO, clip:local-dir:DIR, tcl:CHECKPOINT, labels, moment,
    random or module:object [default: --features-model, or moment for videos' features alone, or
    clip]."""
    region_similarity: Literal["calibrated", "cosine"] = "calibrated"
    """How a CLIP scorer compares regions with key words. `cosine` is the paper's way."""
    visual_effects: Literal["train", "all"] = "train"
    """The splits that get visual effects and masks. On a test split they give the moment away."""
    alpha: float = Field(default=1.0, ge=0, le=1)
    """The effect of nouns and verbs."""
    beta: float = Field(default=0.6, ge=0, le=1)
    """The effect of adjectives and adverbs."""
    gamma: float = Field(default=0.0, ge=0, le=1)
    """The effect of other words."""
    mask_epochs: int = Field(default=0, ge=0, le=1000)
    """How many epochs of masks to store."""
    word_high: float = Field(default=MaskRates.word_high, ge=0, le=1)
    """The share of words, by effect, in the high set."""
    visual_high: float = Field(default=MaskRates.visual_high, ge=0, le=1)
    """The same for regions or clips."""
    word_equivariant: float = Field(default=MaskRates.word_equivariant, ge=0, le=1)
    """The share of the high words that an equivariant sample masks."""
    visual_equivariant: float = Field(default=MaskRates.visual_equivariant, ge=0, le=1)
    """The same for regions or clips."""
    word_invariant: float = Field(default=MaskRates.word_invariant, ge=0, le=1)
    """The share of the low words that an invariant sample masks."""
    visual_invariant: float = Field(default=MaskRates.visual_invariant, ge=0, le=1)
    """The same for regions or clips."""
    strict: bool = False
    """Also put in the high set all words, regions or clips that tie for the greatest effect."""

    @property
    def usual_name(self) -> str:
        return self.task

    @classmethod
    def resolve(cls, **given: Any) -> Self:
        if given.get("profile") == "paper" and given.get("task") == "tvg":
            given.setdefault("scorer", given.get("features_model") or "tcl")
        elif given.get("profile") == "paper" and not given.get("features"):
            given.setdefault("regions", "detectron2")
        if given.get("boxes") == "none":  # Calibration compares regions, and would give all 0.
            given.setdefault("region_similarity", "cosine")
        return super().resolve(**given)

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        if not self.alpha >= self.beta >= self.gamma:
            raise ValueError("--alpha must be at least --beta, and --beta at least --gamma")
        if self.task == "vqa" and self.videos:
            raise ValueError("--videos is for --task tvg")
        if self.task == "tvg" and (self.images or self.closure or self.boxes != "annotations"):
            raise ValueError("--images, --closure and --boxes are for --task vqa")
        if self.task == "tvg" and self.stretched_images:
            raise ValueError("--stretched-images is for --task vqa")
        if self.task == "tvg" and self.regions == "none" and not self.features:
            raise ValueError("--task tvg needs features: give --features, or leave out --regions")
        computes = "regions" in self.model_fields_set and self.regions != "none"
        if self.features and (computes or self.region_weights or self.boxes != "annotations"):
            raise ValueError("--features takes the place of --regions and --boxes")
        given = self.model_fields_set
        preset = self.profiles.get(self.profile, {}).get("clip_seconds")
        decodes = self.task == "tvg" and not self.features
        if "clip_seconds" in given and self.clip_seconds != preset and not decodes:
            raise ValueError(
                "--clip-seconds is for decoding videos; imported rows cover their video evenly"
            )
        if "region_similarity" in given and self.region_similarity == "calibrated":
            by_clip = self.task == "vqa" and (self.scorer or "clip").partition(":")[0] == "clip"
            if not by_clip:
                raise ValueError("--region-similarity is for --task vqa with a CLIP scorer")
        if "max_detections" in given and self.boxes != "detections":
            raise ValueError("--max-detections is for --boxes detections")
        if self.region_weights and "regions" not in given:
            raise ValueError("--region-weights needs --regions")
        return self


class EpisodesSettings(EngineSettings):
    positional: ClassVar[tuple[str, ...]] = ("dataset",)

    dataset: Path
    """The dataset's folder."""
    shots: int | None = Field(default=None, ge=1)
    """Items in each of an episode's three lists [default: 32, or fewer on a small corpus]."""
    count: int = Field(default=_EPISODES, ge=1)
    """How many episodes to draw."""
    seed: int | None = None
    """Chooses the episodes [default: the build's]."""


class PairsSettings(CaptionSettings):
    positional: ClassVar[tuple[str, ...]] = ("source",)
    profiles: ClassVar[Profiles] = {"paper": {"parser": "stanza"}}

    source: Path
    """The corpus: a folder as downloaded, or JSON Lines."""
    out: Path = Path("pairs.parquet")
    """The Parquet file to write."""


class SuggestSettings(CaptionSettings):
    positional: ClassVar[tuple[str, ...]] = ("source",)
    profiles: ClassVar[Profiles] = PairsSettings.profiles

    source: Path
    """The corpus: a folder as downloaded, or JSON Lines."""
    out: Path | None = None
    """A file to write for --holdout: .txt, .csv or .json."""
    synonyms: Path | None = None
    """The synonym lists that the build will use [default: the project's own]."""
    count: int = Field(default=24, ge=1)
    """How many pairs to propose."""
    min_test_images: int = Field(default=5, ge=1)
    """The test images that each pair must have."""
    min_train_images: int = Field(default=50, ge=1)
    """The training images that each word must keep; it also keeps half of those that it had."""
    max_removed: float = Field(default=0.2, gt=0, le=1)
    """The share of the training images that the pairs may remove between them."""
    seed: int = 0
    """The build's, which sets a test split aside where the source has none."""


class ExportSplitSettings(ReportSettings):
    positional: ClassVar[tuple[str, ...]] = ("dataset",)

    dataset: str
    """The dataset's folder or URL."""
    out: Path = Path("split.json")
    """The JSON file to write."""


class ModelsSettings(ReportSettings):
    positional: ClassVar[tuple[str, ...]] = ("action", "names")
    profiles: ClassVar[Profiles] = {
        "paper": {"parser": "stanza", "tagger": "nltk", "regions": "detectron2"}
    }

    action: Literal["fetch"]
    """What to do."""
    names: list[str] = Field(default=[])
    """Models, such as clip, timm:resnet18 or stanza [default: all that a build with the flags
    below needs]."""
    profile: Literal["default", "paper"] = "default"
    """`paper` fetches the papers' back ends."""
    parser: str = "builtin"
    """The parser that the build will use."""
    tagger: str = "builtin"
    """The tagger that the build will use."""
    regions: str = "timm"
    """The feature model that the build will use."""
    region_weights: str | None = None
    """A checkpoint for the --regions model, whose own is then not fetched."""
    features_model: str | None = None
    """The model that made the features that the build will import."""
    scorer: str | None = None
    """The scorer that the build will use [default: --features-model, or clip]."""

    @classmethod
    def resolve(cls, **given: Any) -> Self:
        """So that a build's own --config file serves, its other keys are passed over."""
        of_builds = BuildSettings.model_fields.keys() | EffectsSettings.model_fields.keys()
        unused = of_builds - cls.model_fields.keys()
        return super().resolve(**{key: given[key] for key in given.keys() - unused})

    @model_validator(mode="after")
    def _names_or_flags(self) -> Self:
        if self.names and self.model_fields_set - {"action", "names", "as_json"}:
            raise ValueError("name the models, or give a build's flags, but not both")
        return self


class VerifySettings(ReportSettings):
    positional: ClassVar[tuple[str, ...]] = ("dataset",)

    dataset: str
    """The dataset's folder or URL."""


class SampleSettings(Settings):
    positional: ClassVar[tuple[str, ...]] = ("folder",)

    folder: Path
    """A new or empty folder."""
    count: int = Field(default=800, ge=8)
    """How many captioned images to draw; the questions and videos scale with it."""
    seed: int = 0
    """Chooses the world."""

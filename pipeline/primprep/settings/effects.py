"""The settings for a dataset of effects and masks."""

from collections.abc import Mapping
from typing import TYPE_CHECKING, Any, ClassVar, Literal, Self, cast, get_args

from pydantic import Field, model_validator

from primprep.settings.common import DatasetSettings, PartSetting, Profiles
from primschema._shared.settings import OptionalPath, default
from primschema.mask_rates import MaskRates

if TYPE_CHECKING:
    from primprep.recipes.effects.recipe import EffectsRecipe

EffectsTask = Literal["vqa", "tvg"]


class EffectsSettings(DatasetSettings):
    profiles: ClassVar[Profiles] = {
        "paper": {"tagger": "nltk", "clip_seconds": 0.64, "region_similarity": "cosine"}
    }

    task: EffectsTask = Field(kw_only=False)
    """Visual question answering, or temporal video grounding."""
    videos: OptionalPath = default(None)
    """The folder of the videos."""
    clip_seconds: float = Field(default=1.0, ge=0.01)
    """The length of a clip in seconds, when videos are decoded."""
    closure: OptionalPath = default(None)
    """CLOSURE's folder or closure.zip, if it is not in or beside CLEVR's folder."""
    shared_images: bool = False
    """The source splits its questions and not its images, so keep the training questions of images
    that another split has. VQA-CP's own files imply it."""
    boxes: Literal["annotations", "detections", "grid", "none"] = "annotations"
    """Where regions come from, unless `features=` has them. Detections need Detectron2. With
    none, the whole image is the only region."""
    max_detections: int = Field(default=36, ge=1, le=999)
    """The most boxes that `boxes='detections'` keeps for an image."""
    tagger: PartSetting = "builtin"
    """The part-of-speech tagger: builtin, nltk[:DIR], stanza[:DIR], spacy[:MODEL] or
    module:name."""
    scorer: PartSetting | None = None
    """What compares regions or clips with the text: clip[:MODEL:TAG], clip:hf-hub:REPO,
    clip:local-dir:DIR, tcl:CHECKPOINT, labels, moment, random or module:object. [default:
    `features_model=` if given, moment for video features without videos, or else clip]"""
    region_similarity: Literal["calibrated", "cosine"] = "calibrated"
    """How a CLIP scorer compares regions with key words. cosine is the paper's way."""
    visual_effects: Literal["train", "all"] = "train"
    """The splits that get visual effects and masks. On a test split they give the moment away."""
    val_compositions: bool = False
    """Set aside up to a quarter of the training videos, so that training lacks some compositions
    of words. The queries that have one form val_composition, on which to choose settings."""
    alpha: float = Field(default=1.0, ge=0, le=1)
    """The effect of nouns and verbs."""
    beta: float = Field(default=0.6, ge=0, le=1)
    """The effect of adjectives and adverbs."""
    gamma: float = Field(default=0.0, ge=0, le=1)
    """The effect of other words."""
    mask_epochs: int = Field(default=0, ge=0, le=1000)
    """How many epochs of masks to store."""
    word_high: float = Field(default=MaskRates.word_high, ge=0, le=1)
    """The share of the words that go in the high-effect set."""
    visual_high: float = Field(default=MaskRates.visual_high, ge=0, le=1)
    """The share of the regions or clips that go in the high-effect set."""
    word_equivariant: float = Field(default=MaskRates.word_equivariant, ge=0, le=1)
    """The share of the high-effect words that an equivariant sample masks."""
    visual_equivariant: float = Field(default=MaskRates.visual_equivariant, ge=0, le=1)
    """The share of the high-effect regions or clips that an equivariant sample masks."""
    word_invariant: float = Field(default=MaskRates.word_invariant, ge=0, le=1)
    """The share of the low-effect words that an invariant sample masks."""
    visual_invariant: float = Field(default=MaskRates.visual_invariant, ge=0, le=1)
    """The share of the low-effect regions or clips that an invariant sample masks."""
    strict: bool = False
    """Also put in the high-effect set all words, regions or clips that tie for the top effect."""

    @property
    def usual_name(self) -> str:
        return self.task

    @classmethod
    def implied_by(cls, given: Mapping[str, Any]) -> dict[str, Any]:
        implied, task = super().implied_by(given), given.get("task")
        if task in get_args(EffectsTask):
            implied |= _recipe(str(task)).implied_settings(given)
        return implied

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        if not self.alpha >= self.beta >= self.gamma:
            raise ValueError("`alpha=` must be at least `beta=`, and `beta=` at least `gamma=`")
        _recipe(self.task).check_settings(self)
        if self.shared_images and self.task != "vqa":
            raise ValueError("`shared_images=` is for `task='vqa'`")
        given = self.model_fields_set
        computes = "regions" in given and self.regions != "none"
        if self.features and (computes or self.region_weights or self.boxes != "annotations"):
            raise ValueError("`features=` takes the place of `regions=` and `boxes=`")
        if "max_detections" in given and self.boxes != "detections":
            raise ValueError("`max_detections=` is for `boxes='detections'`")
        if self.region_weights and "regions" not in given:
            raise ValueError("`region_weights=` needs `regions=`")
        return self

    def refuse_clip_seconds(self) -> None:
        """For a build that decodes no video."""
        preset = self.profiles.get(self.profile, {}).get("clip_seconds")
        if "clip_seconds" in self.model_fields_set and self.clip_seconds != preset:
            raise ValueError(
                "`clip_seconds=` is for decoding videos; imported rows cover their video evenly"
            )

    def refuse_calibration(self) -> None:
        """For a build that compares no regions by CLIP."""
        if "region_similarity" in self.model_fields_set and self.region_similarity == "calibrated":
            raise ValueError("`region_similarity=` is for `task='vqa'` with a CLIP scorer")


def _recipe(task: str) -> "type[EffectsRecipe]":
    from primprep.tasks import TASKS  # Slow to import, and the help has no use for it.

    return cast("type[EffectsRecipe]", TASKS[task].recipe)

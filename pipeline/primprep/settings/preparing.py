"""The settings for what comes before a build: fetching models, and generating a sample."""

from typing import Any, ClassVar, Literal, Self

from pydantic import Field, model_validator

from primprep.settings.common import PartSetting, Profiles
from primprep.settings.compositions import BuildSettings
from primprep.settings.effects import EffectsSettings
from primschema._shared.settings import OptionalFileOrName, PathSetting, Settings, default


class ModelsSettings(Settings):
    profiles: ClassVar[Profiles] = {
        "paper": {"parser": "stanza", "tagger": "nltk", "regions": "detectron2"}
    }

    names: list[str] = Field(default=[], kw_only=False)
    """Models such as clip, timm:resnet18 or stanza. [default: all that a build with the other
    settings needs]"""
    profile: Literal["default", "paper"] = "default"
    """paper fetches the back ends that the papers used."""
    parser: PartSetting = "builtin"
    """The parser that the build will use."""
    tagger: PartSetting = "builtin"
    """The tagger that the build will use."""
    regions: PartSetting = "timm"
    """The feature model that the build will use."""
    region_weights: OptionalFileOrName = default(None)
    """A checkpoint for the `regions=` model, whose published weights are then not fetched."""
    features_model: str | None = None
    """The model that made the features that the build will import."""
    scorer: PartSetting | None = None
    """The scorer that the build will use. [default: `features_model=`, or clip]"""

    @model_validator(mode="before")
    @classmethod
    def _ignore_other_build_settings(cls, given: dict[str, Any]) -> dict[str, Any]:
        """A build's own TOML file or keywords can then be passed as they are."""
        of_builds = BuildSettings.model_fields.keys() | EffectsSettings.model_fields.keys()
        unused = of_builds - cls.model_fields.keys()
        return {name: value for name, value in given.items() if name not in unused}

    @model_validator(mode="after")
    def _names_or_settings(self) -> Self:
        if self.names and self.model_fields_set & ModelsSettings.model_fields.keys() - {"names"}:
            raise ValueError("name the models, or give a build's settings, but not both")
        return self


class SampleSettings(Settings):
    folder: PathSetting = Field(kw_only=False)
    """A new or empty folder."""
    count: int = Field(default=800, ge=8)
    """How many captioned images to draw. The numbers of questions and videos scale with it."""
    seed: int = 0
    """The seed that chooses the world."""

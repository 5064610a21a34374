"""The content of run.json. It is a released format, which every later release must open."""

from typing import Any, Self

from pydantic import BaseModel, ConfigDict, JsonValue, field_serializer

from primschema import Dataset, PrimError
from primschema.hashing import digest
from primtrain.data.fingerprint import Fingerprint
from primtrain.models import ModelConfig

RUN_FORMAT_VERSION = 1

AS_IF_ABSENT = [
    ("neighbours", 0),
    ("text_encoder", None),
    ("correction", False),
    ("similarity", False),
    ("unknown_words", "mask"),
    ("word_model", None),
    ("effect_warmup", 0),
    ("effect_variant", "paper"),
]
"""With these values a run is the same as one from before the setting existed."""


class _Record(BaseModel):
    # Unknown keys are ignored, so a later release can add some within a format version.
    model_config = ConfigDict(frozen=True)


class Origin(_Record):
    """The run that `init=` named."""

    run: str
    weights_sha256: str
    experiment: str | None = None
    """That run's `replicate_key`."""
    stage: str = "final"
    """Which of its models was taken."""


class Outcome(_Record):
    epoch: int
    """The epoch whose checkpoint the last phase kept."""
    pretrained_epoch: int | None = None
    """The same for pre-training, in a run that did both phases."""
    chosen_by: str
    sha256: dict[str, str]


class RunRecord(_Record):
    """All that is needed to evaluate a run again, apart from its weights and vocabulary."""

    format_version: int = RUN_FORMAT_VERSION
    task: str
    dataset: str
    splits: dict[str, Fingerprint]
    episodes: str | None = None
    """The digest of the episodes that the run trained on."""
    effects: str | None = None
    """The digest of the effects and mask rates that it trained with."""
    similarity: str | None = None
    """The digest of `visual_similarity` in all splits, if the model reads it."""
    code: str | None = None
    """The digest of a user's own task and model. The first release did not record it."""
    init: Origin | None = None
    model: ModelConfig
    settings: dict[str, JsonValue]
    environment: dict[str, JsonValue]
    outcome: Outcome | None = None
    """None until the run has finished."""

    @field_serializer("model")
    def _own_fields(self, model: ModelConfig) -> dict[str, Any]:
        return model.model_dump(mode="json", exclude_unset=True)

    @property
    def features(self) -> str | None:
        """The layer of features that the run used in place of the stored ones."""
        return str(self.settings["features"]) if self.settings.get("features") else None

    def same_experiment(self, other: Self) -> bool:
        return not self.differences(other)

    def can_stand_for(self, other: Self) -> bool:
        """Whether this run's result can be reused for the other."""
        return self.same_experiment(other) and self.code == other.code

    def differences(self, other: Self) -> str:
        """Name the settings and the data in which two runs differ."""
        ours, theirs = self._identity(), other._identity()
        return ", ".join(name for name in ours | theirs if ours.get(name) != theirs.get(name))

    def replicate_key(self) -> str:
        """A key that is equal for runs that differ only in their seed, or in their `init=`'s."""
        init = self.init and (self.init.experiment or self.init.weights_sha256)
        return digest(self._identity() | {"seed": None, "init": init})

    def refuse_other_data(
        self, found: dict[str, Fingerprint], dataset: Dataset, remedy: str
    ) -> None:
        for split in self.splits | found:
            then, now = self.splits.get(split), found.get(split)
            if now != then:
                part = "features" if then and now and then.items == now.items else "items"
                raise PrimError(
                    f"The {split} {part} of {dataset.root} differ from those that the run used. "
                    f"{remedy}"
                )

    def _identity(self) -> dict[str, Any]:
        settings = dict(each for each in self.settings.items() if each not in AS_IF_ABSENT)
        if self.similarity:
            settings["the similarities"] = self.similarity
        return settings | {
            "data": {split: each.model_dump() for split, each in self.splits.items()},
            "the episodes": self.episodes,
            "the effects": self.effects,
            "init": self.init and self.init.weights_sha256,
        }

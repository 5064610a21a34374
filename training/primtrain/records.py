"""run.json: a released format, which every later release must open."""

from typing import Self

from pydantic import BaseModel, ConfigDict, JsonValue

from primtrain.data.fingerprint import Fingerprint
from primtrain.models import ModelConfig

RUN_FORMAT_VERSION = 1


class _Record(BaseModel):
    # Unknown keys are ignored, so a later release can add some within a format version.
    model_config = ConfigDict(frozen=True)


class Origin(_Record):
    """The run that `--init` named."""

    run: str
    weights_sha256: str


class Outcome(_Record):
    epoch: int
    """The epoch of the last stage whose checkpoint was kept."""
    pretrained_epoch: int | None = None
    """The same for pre-training, in a run that did both stages."""
    chosen_by: str
    sha256: dict[str, str]


class RunRecord(_Record):
    """Everything but the weights and the words that is needed to score a run again."""

    format_version: int = RUN_FORMAT_VERSION
    task: str
    dataset: str
    splits: dict[str, Fingerprint]
    episodes: str | None = None
    """The digest of the episodes that the run trained on."""
    init: Origin | None = None
    model: ModelConfig
    settings: dict[str, JsonValue]
    environment: dict[str, JsonValue]
    outcome: Outcome | None = None
    """None until the run has finished."""

    def same_experiment(self, other: Self) -> bool:
        return self._identity() == other._identity()

    def _identity(self) -> tuple[object, ...]:
        return self.splits, self.episodes, self.init and self.init.weights_sha256, self.settings

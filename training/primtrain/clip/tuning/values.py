"""The values that a CLIP-like model is tuned with, chosen from the settings."""

from pathlib import Path
from typing import Any, Literal, NamedTuple

from pydantic import BaseModel

from primschema import Dataset, PrimError
from primschema._shared.console import warn
from primschema.negatives.reader import find_negatives, negative_layers
from primtrain.runs.folder import TUNED_CLIP
from primtrain.settings import HardwareSettings, RunSettings

_METHODS = ("negatives", "contrastive")
_OF_NEGATIVES = {"negatives_per_caption", "negative_weight"}
_NOT_RECORDED = {"dataset", "out", "overwrite", "snapshot_seconds", *HardwareSettings.model_fields}
_LOCAL = "clip:local-dir:"


class TuningValues(BaseModel, frozen=True):
    """The fields are those of `RunSettings`. The defaults were chosen on CompFlickr's val."""

    model: str
    method: str
    negatives: str | None = None
    features: str | None = None
    towers: Literal["text", "both"] = "text"
    tuned_layers: int = 2
    tuned_share: float = 0.5
    negatives_per_caption: int = 4
    negative_weight: float = 1.0
    seed: int = 0
    epochs: int = 3
    batch_size: int = 64
    learning_rate: float = 1e-4
    weight_decay: float = 0.1
    clip_norm: float = 1.0
    schedule: str = "linear"
    patience: int = 10
    precision: str


class TuningChoices(NamedTuple):
    values: TuningValues
    recorded: dict[str, Any]
    """The settings that decide the result."""
    ignored: frozenset[str]
    """The given settings that have no effect."""


def choose_values(settings: RunSettings, dataset: Dataset, precision: str) -> TuningChoices:
    assert settings.model
    if settings.init:
        raise PrimError(
            "A CLIP model takes no `init=`. To tune a run's model further, give "
            f"`model='{_LOCAL}{settings.init / TUNED_CLIP}'`."
        )
    has_negatives = bool(settings.negatives or negative_layers(dataset))
    method = settings.method or ("negatives" if has_negatives else "contrastive")
    if method not in _METHODS:
        raise PrimError(
            f"`method=` is {method!r}, but this is a CLIP model: choose from {', '.join(_METHODS)}."
        )
    given = settings.model_dump(exclude_unset=True, exclude_none=True, exclude=_NOT_RECORDED)
    used = TuningValues.model_fields.keys() - (set() if method == "negatives" else _OF_NEGATIVES)
    if ignored := given.keys() - used:
        warn(f"This run makes no use of {', '.join(f'`{name}=`' for name in sorted(ignored))}.")
    settled = {"model": _located(settings.model), "method": method, "precision": precision}
    if has_negatives or method == "negatives":
        settled["negatives"] = find_negatives(dataset, settings.negatives).name
    values = TuningValues.model_validate(given | settled)
    return TuningChoices(values, values.model_dump(include=used), frozenset(ignored))


def _located(model: str) -> str:
    """A run is scored again from wherever the user then is."""
    folder = model.removeprefix(_LOCAL)
    return f"{_LOCAL}{Path(folder).expanduser().resolve()}" if folder not in (model, "") else model

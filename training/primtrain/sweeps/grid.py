"""The variants of a sweep: each combination of the varied settings and a preset's rows."""

from collections.abc import Callable
from itertools import product
from typing import Any, NamedTuple

from primschema import Dataset
from primtrain.runs.resolution import choose_episodes
from primtrain.settings import RunSettings, SweepSettings

Changes = dict[str, Any]
_PresetRows = dict[str, Changes]

_EPISODE_COUNTS = 5


class Variant(NamedTuple):
    """A row of the sweep's table."""

    preset_row: str
    varied: Changes
    shared: Changes

    def label(self, without: frozenset[str] = frozenset()) -> str:
        pairs = [f"{name}={value}" for name, value in self.varied.items() if name not in without]
        return ", ".join(filter(None, [self.preset_row, *pairs]))

    def settings(self, seed: int) -> Changes:
        """The keywords of one of its runs."""
        left_open = {name for name, value in self.varied.items() if value in ("default", None)}
        given = {k: v for k, v in (self.shared | self.varied).items() if k not in left_open}
        if given.get("init"):
            given["init"] = str(given["init"]).replace("{seed}", str(seed))
        return given | {"seed": seed}


def variants(settings: SweepSettings) -> list[Variant]:
    """The first is the reference, from which the differences are taken."""
    shared = settings.model_dump(include=set(RunSettings.model_fields), exclude_unset=True)
    rows = _PRESETS[settings.preset](settings) if settings.preset else {"": {}}
    vary = settings.vary or {}
    combinations = [dict(zip(vary, values, strict=True)) for values in product(*vary.values())]
    # What a preset's row sets is not varied, or the row would no longer be what its name says.
    return [
        Variant(name, {k: v for k, v in varied.items() if k not in changes}, shared | changes)
        for varied in combinations
        for name, changes in rows.items()
    ]


def _each(name: str, *values: object) -> _PresetRows:
    return {f"{name}={value}": {name: value} for value in values}


def _effect_losses(settings: SweepSettings) -> _PresetRows:
    without_contrast = {"method": "effects", "contrastive_weight": 0}
    return {
        "baseline": {"method": "baseline"},
        "equivariant only": without_contrast | {"invariant_weight": 0},
        "invariant only": without_contrast | {"ssl_weight": 0},
        "both": without_contrast,
        "both and contrastive": {"method": "effects"},
    }


def _episodes(settings: SweepSettings) -> _PresetRows:
    most, _ = choose_episodes(Dataset(settings.dataset), settings.episodes, None)
    return _each("episodes", *sorted({most >> power or 1 for power in range(_EPISODE_COUNTS)}))


def _shots(settings: SweepSettings) -> _PresetRows:
    _, most = choose_episodes(Dataset(settings.dataset), None, settings.shots)
    return _each("shots", *doublings(most))


def doublings(most: int) -> list[int]:
    """2, 4, 8, ... and `most`."""
    return sorted({most, *(2**power for power in range(1, most.bit_length()))})


_PRESETS: dict[str, Callable[[SweepSettings], _PresetRows]] = {
    "effect-losses": _effect_losses,
    "meta-learning": lambda _: _each("method", "pretrain", "reptile", "fomaml", "maml"),
    "visual-input": lambda _: _each("visual_input", "none", "image", "all"),
    "episodes": _episodes,
    "shots": _shots,
}

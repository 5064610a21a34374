"""Choose the values that the settings leave open, from the task, the model and the method."""

import shlex
from dataclasses import dataclass
from typing import Any

from primschema import Dataset, PrimError
from primschema._shared.console import warn
from primtrain.models.config import INPUT_FIELDS, SHAPE_DEFAULTS, ModelConfig
from primtrain.models.preset import WORD_SOURCES, Preset, Values
from primtrain.objectives import Hyperparameters, Method
from primtrain.objectives.method import EFFECT_SETTINGS
from primtrain.runs.record import AS_IF_ABSENT, RunRecord
from primtrain.settings import HardwareSettings, RunSettings
from primtrain.tasks.base import AnyTask

_SHAPE = {"width", *SHAPE_DEFAULTS, *INPUT_FIELDS}
"""The settings that a run takes over from `init=`, and cannot change."""
_STRENGTHS = {"discount", "phrase_weight"}
_OF_SOME_MODELS = {*_SHAPE, *WORD_SOURCES, "max_answers", "correction", *_STRENGTHS}
"""A model uses one of these only if its preset names it."""
_OF_CLIP = {"towers", "tuned_layers", "tuned_share"}
_OF_CLIP |= {"negatives", "negatives_per_caption", "negative_weight"}
_NOT_RECORDED = {
    "dataset",
    "out",
    "overwrite",
    "snapshot_seconds",
    "init",
    "init_stage",
    "glove",
    "cuda_graph",
}
"""Settings that do not affect the result, or of whose content run.json stores a digest."""
STREAM_SETTINGS = {"stream", "shuffle_buffer", "cache", "cache_gb"}
"""Only a run that streams records any of these, so other runs are as earlier releases wrote."""
_PACE_WITH_NEIGHBOURS = 5
"""A VL-BERT with neighbours needs this many times fewer items than the other models."""


@dataclass(frozen=True)
class Choices:
    model: str
    method: Method
    hyperparameters: Hyperparameters
    model_fields: Values
    """The fields of `ModelConfig` that come from settings."""
    recorded: Values
    """The settings that decide the result. Two runs with the same ones are one experiment."""
    ignored: frozenset[str]
    """The given settings that have no effect with this model and method."""


def choose_values(
    settings: RunSettings,
    task: AnyTask,
    dataset: Dataset,
    start: ModelConfig | None,
    earlier_defaults: Values,
) -> Choices:
    """`start` is the model of the run that `init=` names. `earlier_defaults` replace today's."""
    given = settings.model_dump(exclude_unset=True, exclude_none=True)
    inherited = _inherited(settings, start) if start else {}
    named = earlier_defaults | given | inherited
    model = named.get("model") or task.default_model(settings.profile, set(given))
    preset = task.preset(model)
    # To give a setting of the effect losses is to ask for them.
    usual = (
        None if given.keys() & EFFECT_SETTINGS else preset.values(settings.profile).get("method")
    )
    if name := named.get("method") or usual:
        method = task.method(name)
    else:
        method = task.default_method(dataset, bool(settings.episodes or settings.shots))

    values: Values = {  # A later entry wins.
        **method.defaults,
        **preset.values(settings.profile),
        **task.dataset_defaults(dataset),
        **earlier_defaults,
        **inherited,
        **settings.model_dump(exclude_none=True),
        "model": model,
        "method": method.name,
    }
    pace = _PACE_WITH_NEIGHBOURS if values.get("neighbours") else 1
    values.setdefault("epochs", task.default_epochs(dataset.manifest.splits["train"].items * pace))
    if method.uses_episodes:
        values["episodes"], values["shots"] = choose_episodes(
            dataset, settings.episodes, settings.shots
        )
    if start and method.uses_episodes and settings.epochs and not settings.meta_epochs:
        # The episodes are then the only phase, so `epochs=` can only mean passes over them.
        values["meta_epochs"] = given.pop("epochs")

    unused = _unused(settings, preset, method)
    if not values.get("correction"):
        unused |= _STRENGTHS
    if ignored := given.keys() & unused:
        warn(f"This run makes no use of {', '.join(f'`{name}=`' for name in sorted(ignored))}.")
    values |= dict.fromkeys(unused.intersection(WORD_SOURCES))
    hyperparameters = Hyperparameters(**values)
    task.check(hyperparameters)
    used = {k: v for k, v in (values | hyperparameters.model_dump()).items() if k not in unused}
    recorded = used.keys() - _NOT_RECORDED - STREAM_SETTINGS - HardwareSettings.model_fields.keys()
    return Choices(
        model,
        method,
        hyperparameters,
        {name: used[name] for name in used.keys() & {*_SHAPE, "dropout"}} | {"name": model},
        {name: used[name] for name in RunSettings.model_fields if name in recorded},
        frozenset(ignored),
    )


def first_release_defaults(unfinished: RunRecord) -> Values:
    """The defaults with which the first release began a run, if it did."""
    if not _is_of_first_release(unfinished):
        return {}
    names = {"model", "method", *EFFECT_SETTINGS}
    if unfinished.task == "compositions":
        names = {"depth", "epochs", "batch_size", "learning_rate"}
    return dict(AS_IF_ABSENT) | {k: v for k, v in unfinished.settings.items() if k in names}


def defaults_after(start: RunRecord, profile: str) -> Values:
    """A run from one of the first release's trains and is scored as it would have been then."""
    if profile == "paper" or not _is_of_first_release(start):
        return {}
    if start.task == "compositions":
        return {"correction": False, "batch_size": 64, "learning_rate": 1e-3}
    return {"method": "effects"}


def _is_of_first_release(run: RunRecord) -> bool:
    """Every later run of these tasks records a setting that the first release lacked."""
    added = {"compositions": "correction", "vqa": "unknown_words", "tvg": "unknown_words"}
    return run.task in added and added[run.task] not in run.settings


def choose_episodes(dataset: Dataset, count: int | None, shots: int | None) -> tuple[int, int]:
    """The number of episodes and of shots. By default, all that the dataset has."""
    stored = dataset.manifest.episodes
    if stored is None:
        raise PrimError(
            f"{dataset.root} has no episodes. Draw some with "
            f"`primprep episodes {shlex.quote(dataset.root)}`, or use `method='pretrain'`."
        )
    count, shots = count or stored.count, shots or stored.shots
    if count > stored.count or shots > stored.shots:
        raise PrimError(
            f"{dataset.root} has {stored.count} episodes of {stored.shots} shots, too few for "
            f"{count} of {shots}. Draw {max(count, stored.count)} episodes of "
            f"{max(shots, stored.shots)} shots with `primprep episodes`."
        )
    return count, shots


def _unused(settings: RunSettings, preset: Preset, method: Method) -> set[str]:
    """The settings that have no effect with this model and method."""
    names = _OF_CLIP | _OF_SOME_MODELS - preset.default.keys()
    if settings.init:
        names |= {*WORD_SOURCES, "max_answers"}
    else:
        names.add("init_stage")
        if settings.glove or settings.word_model:
            names.add("word_dim")
    return names | method.unused_settings(from_scratch=not settings.init)


def _inherited(settings: RunSettings, start: ModelConfig) -> dict[str, Any]:
    theirs = start.model_dump(include={*_SHAPE, "dropout"}, exclude_unset=True)
    # A model from before these settings existed has their defaults.
    theirs |= start.model_dump(include={"neighbours", "text_encoder", *INPUT_FIELDS})
    theirs["model"] = start.name
    for name in sorted(theirs.keys() - {"dropout"}):
        if getattr(settings, name) not in (None, theirs[name]):
            raise PrimError(
                f"`{name}=` is {getattr(settings, name)}, but the model in {settings.init} has "
                f"{theirs[name]}. With `init=`, leave out the settings of the model's shape."
            )
    return theirs

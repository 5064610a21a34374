"""Settles what a run's settings leave open, from its dataset and the run that it starts from."""

from typing import Any

from primschema import Dataset, PrimError
from primschema._shared.console import warn
from primtrain.models import ModelConfig
from primtrain.models.presets import DEFAULT_MODELS, MODELS, preset_of
from primtrain.objectives import METHODS
from primtrain.settings import HardwareSettings, RunSettings

_SHAPE = set(ModelConfig.model_fields) & set(RunSettings.model_fields) - {"dropout"}
"""What a run takes over from --init, and cannot change."""

_INCIDENTAL = {"dataset", "out", "overwrite", "snapshot_seconds", "init", "glove"}
_OF_SOME_MODELS = {name for preset in MODELS.values() for name in preset.default}
_ON_ITEMS = {"epochs", "batch_size", "learning_rate", "precision"}
_ON_EPISODES = {"episodes", "shots", "meta_epochs", "meta_batch_size", "meta_learning_rate"}
_ADAPTATION = {"inner_steps", "inner_learning_rate"}
_EFFECTS = {"invariant_weight", "ssl_weight", "contrastive_weight"}

_FEWEST_EPOCHS = 3
_MOST_EPOCHS = {"compositions": 30, "tvg": 12, "vqa": 10}
_ITEMS_PER_RUN = 1_000_000
_META_EPOCHS = 1
_REPTILE_STEPS = 3


def settle(settings: RunSettings, dataset: Dataset, start: ModelConfig | None) -> RunSettings:
    """The settings, with a value for everything that the run uses."""
    task, given = dataset.manifest.task, settings.model_dump(exclude_unset=True, exclude_none=True)
    inherited = _inherited(settings, start) if start else {}
    model = inherited.get("model") or settings.model or DEFAULT_MODELS[task]
    method = settings.method or _default_method(settings, dataset)
    _check_fit(dataset, model, method)

    values = {"epochs": default_epochs(task, dataset.manifest.splits["train"].items)}
    if model not in MODELS:
        fields = ModelConfig.model_fields
        values |= {name: fields[name].default for name in _SHAPE if not fields[name].is_required()}
    values |= preset_of(model, task).values(settings.profile) | inherited | given
    settled = settings.model_copy(update=values | {"model": model, "method": method})
    if uses_episodes(settled):
        settled = settled.model_copy(update=_episodic(settings, dataset, method))
    _check_shape(settled, task)

    idle = given.keys() & unused(settled, task)
    if settings.init and settings.meta_epochs is None:
        idle.discard("epochs")
    if idle:
        warn(f"This run makes no use of {', '.join(map(_flag, sorted(idle)))}.")
    return settled


def uses_episodes(settings: RunSettings) -> bool:
    return settings.method in METHODS["compositions"].keys() - {"pretrain"}


def uses_items(settings: RunSettings) -> bool:
    """Whether the run has a stage of ordinary epochs."""
    return not (settings.init and uses_episodes(settings))


def unused(settings: RunSettings, task: str) -> set[str]:
    """The settings that have no bearing on this model and method."""
    names = _OF_SOME_MODELS - preset_of(settings.model or "", task).default.keys()
    if settings.model and settings.model not in MODELS:
        names = (names - _SHAPE) | {"glove"}
    if settings.init or settings.glove:
        names |= {"glove", "max_answers"} if settings.init else {"word_dim"}
    if not uses_items(settings):
        names |= _ON_ITEMS
    if not uses_episodes(settings):
        names |= _ON_EPISODES
    if not uses_episodes(settings) or settings.method == "finetune":
        names |= _ADAPTATION
    return names if settings.method == "effects" else names | _EFFECTS


def decisive(settings: RunSettings, task: str) -> dict[str, Any]:
    """The settings that decide the result, as opposed to where it is computed and shown."""
    left_out = _INCIDENTAL | set(HardwareSettings.model_fields) | unused(settings, task)
    return settings.model_dump(mode="json", exclude=left_out)


def model_shape(settings: RunSettings, task: str) -> dict[str, Any]:
    """The fields of a ModelConfig that settings give."""
    names = {*_SHAPE, "dropout"} & settings.model_fields_set - unused(settings, task)
    return settings.model_dump(include=names) | {"name": settings.model}


def default_epochs(task: str, items: int) -> int:
    return min(max(round(_ITEMS_PER_RUN / max(items, 1)), _FEWEST_EPOCHS), _MOST_EPOCHS[task])


def choose_episodes(dataset: Dataset, count: int | None, shots: int | None) -> tuple[int, int]:
    """The number of episodes and of shots: by default, all that the dataset has."""
    stored = dataset.manifest.episodes
    if dataset.manifest.task != "compositions":
        raise PrimError(
            f"{dataset.root} is a {dataset.manifest.task} dataset, and only those of compositions "
            "have episodes."
        )
    if stored is None:
        raise PrimError(
            f"{dataset.root} has no episodes. Draw some with `primprep episodes {dataset.root}`, "
            "or use --method pretrain."
        )
    count, shots = count or stored.count, shots or stored.shots
    if count > stored.count or shots > stored.shots:
        raise PrimError(
            f"{dataset.root} has {stored.count} episodes of {stored.shots} shots, too few for "
            f"{count} of {shots}. Draw more with `primprep episodes {dataset.root} --shots "
            f"{max(shots, stored.shots)} --count {max(count, stored.count)}`."
        )
    return count, shots


def _default_method(settings: RunSettings, dataset: Dataset) -> str:
    if dataset.manifest.task != "compositions":
        return "effects"
    if dataset.manifest.episodes or settings.episodes or settings.shots:
        return "maml"
    warn(f"{dataset.root} has no episodes, so this run only pre-trains.")
    return "pretrain"


def _check_fit(dataset: Dataset, model: str, method: str) -> None:
    task = dataset.manifest.task
    models = [name for name, preset in MODELS.items() if preset.task == task]
    for flag, chosen, fitting in (("model", model, models), ("method", method, METHODS[task])):
        if chosen not in fitting and not (flag == "model" and ":" in chosen):
            raise PrimError(
                f"--{flag} is {chosen!r}, but {dataset.root} is a {task} dataset: choose from "
                f"{', '.join(fitting)}."
            )


def _check_shape(settings: RunSettings, task: str) -> None:
    if settings.model not in MODELS:
        return
    width, clips, anchors = settings.width, settings.clips, settings.anchors
    faults = {
        f"--width {width} is not a multiple of --heads {settings.heads}": (
            task == "compositions" and width % settings.heads
        ),
        f"--width {width} is odd, and a BiLSTM needs half of it each way": (
            settings.model in ("glt", "ms-2d-tan") and settings.lstm_layers and width % 2
        ),
        "--lstm-layers is 0, but a grounding model needs one": (
            task == "tvg" and not settings.lstm_layers
        ),
        f"--kernel is {settings.kernel}, but must be odd": (
            task == "tvg" and not settings.kernel % 2
        ),
        f"--anchors {anchors} must equal --clips {clips}, or be even and a half, a quarter, ... "
        "of it": task == "tvg"
        and anchors != clips
        and (anchors % 2 or clips % anchors or (clips // anchors).bit_count() != 1),
    }
    for fault, present in faults.items():
        if present:
            raise PrimError(f"{fault}.")


def _episodic(settings: RunSettings, dataset: Dataset, method: str) -> dict[str, int]:
    count, shots = choose_episodes(dataset, settings.episodes, settings.shots)
    # After --init the episodes are the only stage, so --epochs can only mean them.
    epochs = settings.meta_epochs or (settings.epochs if settings.init else None)
    return {
        "episodes": count,
        "shots": shots,
        "meta_epochs": epochs or _META_EPOCHS,
        # With one step, Reptile is ordinary training.
        "inner_steps": settings.inner_steps or (_REPTILE_STEPS if method == "reptile" else 1),
    }


def _inherited(settings: RunSettings, start: ModelConfig) -> dict[str, Any]:
    theirs = start.model_dump(include={*_SHAPE, "dropout"}, exclude_unset=True)
    theirs["model"] = start.name
    for name in sorted(theirs.keys() & settings.model_fields_set - {"dropout"}):
        if getattr(settings, name) != theirs[name]:
            raise PrimError(
                f"{_flag(name)} is {getattr(settings, name)}, but the model in {settings.init} has "
                f"{theirs[name]}. With --init, leave out what sets the model's shape."
            )
    return theirs


def _flag(name: str) -> str:
    return "--" + name.replace("_", "-")

"""Settles what a run's settings leave open, from its dataset and the run that it starts from."""

from typing import Any

from primschema import Dataset, PrimError
from primschema.support.console import warn
from primtrain.models import ModelConfig
from primtrain.settings import SHAPE, RunSettings

_MIN_EPOCHS, _MAX_EPOCHS = 3, 30
_ITEMS_PER_RUN = 1_000_000
_META_EPOCHS = 1
_REPTILE_STEPS = 3


def settle(settings: RunSettings, dataset: Dataset, start: ModelConfig | None) -> RunSettings:
    """The settings, with a value for everything that the run uses."""
    require_compositions(dataset)
    method = settings.method or _default_method(settings, dataset)
    open_values: dict[str, Any] = {"method": method}
    if start:
        open_values |= _inherited(settings, start)
    if method != "pretrain":
        open_values |= _episodic(settings, dataset, method)
    epochs = settings.epochs or default_epochs(dataset.manifest.splits["train"].items)
    settled = settings.model_copy(update=open_values | {"epochs": epochs})

    idle = settings.chosen() & settled.unused()
    if settings.meta_epochs is None:
        idle.discard("epochs")
    if idle:
        warn(f"This run makes no use of {', '.join(map(_flag, sorted(idle)))}.")
    return settled


def require_compositions(dataset: Dataset) -> None:
    if dataset.manifest.task != "compositions":
        raise PrimError(
            f"{dataset.root} is a {dataset.manifest.task} dataset, and this release trains on "
            "compositions only. Read it in your own training loop with primtrain.ShardDataset."
        )


def default_epochs(items: int) -> int:
    return min(max(round(_ITEMS_PER_RUN / max(items, 1)), _MIN_EPOCHS), _MAX_EPOCHS)


def choose_episodes(dataset: Dataset, count: int | None, shots: int | None) -> tuple[int, int]:
    """The number of episodes and of shots: by default, all that the dataset has."""
    stored = dataset.manifest.episodes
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
    if dataset.manifest.episodes or settings.episodes or settings.shots:
        return "maml"
    warn(f"{dataset.root} has no episodes, so this run only pre-trains.")
    return "pretrain"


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
    theirs = start.model_dump() | {"model": start.name}
    given = settings.model_fields_set
    for name in SHAPE:
        if name in given and getattr(settings, name) != theirs[name]:
            raise PrimError(
                f"{_flag(name)} is {getattr(settings, name)}, but the model in {settings.init} has "
                f"{theirs[name]}. With --init, leave out what sets the model's shape."
            )
    return {name: theirs[name] for name in (*SHAPE, "dropout") if name not in given}


def _flag(name: str) -> str:
    return "--" + name.replace("_", "-")

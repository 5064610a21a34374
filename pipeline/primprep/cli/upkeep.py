"""The commands that look after the machine: its models, its cache and a sample to try."""

from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, Literal, Self

from pydantic import model_validator

from primprep import api
from primprep.cli.doctor import DOCTOR
from primprep.settings import CacheSettings, ModelsSettings, PruneSettings, SampleSettings
from primschema._shared.cli import Command, print_json, print_text
from primschema._shared.keywords import keywords_of
from primschema._shared.text import byte_size

if TYPE_CHECKING:
    from primprep.engine.cache_upkeep import CacheUse
    from primschema.manifest import ModelRecord

_PANEL = "Set up"


class _ModelsCommandSettings(ModelsSettings):
    action: Literal["fetch"]
    """What to do."""


@keywords_of(_ModelsCommandSettings)
def _models(settings: _ModelsCommandSettings) -> "list[ModelRecord]":
    """Download the models that a build will need, for machines with no network."""
    return api.fetch_models(**settings.model_dump(exclude_unset=True, exclude={"action"}))


def _show_models(records: "list[ModelRecord]", settings: ModelsSettings) -> None:
    print_text(*(f"{record.name} is ready" for record in records))


def _models_as_json(records: "list[ModelRecord]", settings: ModelsSettings) -> None:
    print_json(models=[each.model_dump(include={"name", "weights_sha256"}) for each in records])


def _show_sample(folder: Path, settings: SampleSettings) -> None:
    print_text(f"Wrote a generated world to {folder}")


class _CacheCommandSettings(PruneSettings):
    prune: bool = False
    """Delete entries: all of them, or those that `stage=` and `older_than=` choose."""

    @model_validator(mode="after")
    def _about_pruning(self) -> Self:
        if not self.prune and (self.older_than is not None or self.dry_run):
            raise ValueError("`older_than=` and `dry_run=` go with `prune=`")
        return self

    @property
    def action(self) -> str:
        return "would remove" if self.dry_run else "removed" if self.prune else "holds"


@keywords_of(_CacheCommandSettings)
def _cache(settings: _CacheCommandSettings) -> "list[CacheUse]":
    """List what the cache holds, or prune it."""
    if settings.prune:
        return api.prune_cache(**settings.model_dump(exclude={"prune"}))
    return api.list_cache(cache=settings.cache, stage=settings.stage)


def _show_cache(uses: "list[CacheUse]", settings: _CacheCommandSettings) -> None:
    from primprep.cli.terminal import plain_table, terminal

    if uses:
        rows = (
            [
                *(
                    use.stage,
                    use.fingerprint[:8],
                    use.model or "",
                    use.entries,
                    byte_size(use.bytes),
                ),
                f"{use.last_used.astimezone():%Y-%m-%d %H:%M}",
            ]
            for use in uses
        )
        header = ["Stage", "Fingerprint", "Model", "Entries", "Size", "Last used"]
        terminal().print(plain_table(header, rows))
    size = byte_size(sum(use.bytes for use in uses)) if uses else "nothing"
    print_text(f"{_cache_folder(settings)}: {settings.action} {size}")


def _cache_as_json(uses: "list[CacheUse]", settings: _CacheCommandSettings) -> None:
    print_json(
        cache=str(_cache_folder(settings)),
        action=settings.action,
        bytes=sum(use.bytes for use in uses),
        recipes=[
            asdict(use) | {"recipe": use.fingerprint, "last_used": use.last_used.isoformat()}
            for use in uses
        ],
    )


def _cache_folder(settings: CacheSettings) -> Path:
    from primprep.engine.cache import default_cache

    return settings.cache or default_cache()


COMMANDS = [
    DOCTOR,
    Command(
        "models",
        _models,
        _show_models,
        _models_as_json,
        arguments=["action", "names"],
        examples=["primprep models fetch", "primprep models fetch clip timm:resnet18"],
        panel=_PANEL,
    ),
    Command(
        "cache",
        _cache,
        _show_cache,
        _cache_as_json,
        examples=["primprep cache", "primprep cache --prune --older-than 30"],
        panel=_PANEL,
    ),
    Command(
        "sample",
        api.write_sample,
        _show_sample,
        arguments=["folder"],
        examples=["primprep sample world --count 200"],
        panel=_PANEL,
    ),
]

"""The commands that write a dataset."""

from dataclasses import asdict
from typing import TYPE_CHECKING

from primprep import api
from primprep.cli.dry_run import dry_run_as_json, show_dry_run
from primprep.cli.layers import show_layers
from primprep.settings import DatasetSettings, EpisodesSettings
from primschema._shared.cli import Command, print_json, print_text

if TYPE_CHECKING:
    from primprep.recipes.base.built import BuiltDataset
    from primprep.recipes.base.dry_run import DryRun

_PANEL = "Build a dataset"


def _show_dataset(dataset: "BuiltDataset", settings: DatasetSettings | EpisodesSettings) -> None:
    manifest = dataset.manifest
    width = max(map(len, ["episodes", *manifest.splits]))
    print_text(f"Built {manifest.name} in {dataset.out}")
    for name, split in manifest.splits.items():
        novelty = ", ".join(f"{count:,} {label}" for label, count in split.novelty.items())
        sizes = f"{split.media:>9,} media {split.items:>10,} items"
        print_text(f"  {name:<{width}}{sizes}" + (f" ({novelty})" if novelty else ""))
    if episodes := manifest.episodes:
        print_text(f"  {'episodes':<{width}}{episodes.count:>9,} of {episodes.shots} shots")
    for kind, tally in manifest.counts.items():
        print_text(
            f"  {kind:<{width}}{tally.read:>9,} read = {tally.kept:,} kept + "
            f"{tally.excluded:,} excluded + {tally.dropped:,} dropped; {tally.repaired:,} repaired"
        )
    show_layers(dataset)


def _dataset_as_json(dataset: "BuiltDataset", settings: DatasetSettings | EpisodesSettings) -> None:
    splits = {
        name: {"media": split.media, "items": split.items, **split.novelty}
        for name, split in dataset.manifest.splits.items()
    }
    summary = dataset.manifest.model_dump(include={"name", "counts", "episodes", "warnings"})
    stages = list(map(asdict, dataset.stages))
    print_json(out=str(dataset.out), splits=splits, stages=stages, **summary)


def _show_build(result: "BuiltDataset | DryRun", settings: DatasetSettings) -> None:
    from primprep.recipes.base.dry_run import DryRun

    if isinstance(result, DryRun):
        show_dry_run(result)
    else:
        _show_dataset(result, settings)


def _build_as_json(result: "BuiltDataset | DryRun", settings: DatasetSettings) -> None:
    from primprep.recipes.base.dry_run import DryRun

    if isinstance(result, DryRun):
        dry_run_as_json(result)
    else:
        _dataset_as_json(result, settings)


COMMANDS = [
    Command(
        "build",
        api.build_compositions,
        _show_build,
        _build_as_json,
        arguments=["dataset"],
        examples=[
            "primprep build compcoco --source /data/coco",
            "primprep build compflickr --source /data/flickr30k-entities --regions none",
            "primprep build choices --source /data/sugar-crepe --images /data/coco/val2017",
        ],
        panel=_PANEL,
    ),
    Command(
        "effects",
        api.build_effects,
        _show_build,
        _build_as_json,
        examples=[
            "primprep effects --task vqa --source /data/CLEVR_v1.0",
            "primprep effects --task tvg --source /data/charades-cg --features clips.npz",
        ],
        panel=_PANEL,
    ),
    Command(
        "episodes",
        api.redraw_episodes,
        _show_dataset,
        _dataset_as_json,
        arguments=["dataset"],
        examples=["primprep episodes shards/compcoco --shots 8"],
        panel=_PANEL,
    ),
]

"""Print what a dry run found."""

from typing import TYPE_CHECKING

from primschema._shared.cli import print_json, print_text
from primschema._shared.spelling import as_flags
from primschema._shared.text import byte_size

if TYPE_CHECKING:
    from primprep.recipes.base.dry_run import DryRun
    from primprep.recipes.base.estimate import StageEstimate


def dry_run_as_json(found: "DryRun") -> None:
    print_json(
        out=str(found.out),
        dry_run=True,
        splits=found.splits,
        disk={name: {"bytes": use.bytes, "free": use.free} for name, use in found.disk.items()},
        stages=[stage._asdict() for stage in found.stages],
        unknown=found.unknown,
        warnings=list(map(as_flags, found.warnings)),
    )


def show_dry_run(found: "DryRun") -> None:
    width = max(map(len, ["features", *found.splits])) + 2
    print_text(f"A dry run: {found.out} is as it was.\nSplits")
    for name, split in found.splits.items():
        media, items, *novelties = (f"{count:,} {label}" for label, count in split.items())
        novelty = f" ({', '.join(novelties)})" if novelties else ""
        print_text(f"  {name:<{width}}{media:>15}{items:>17}{novelty}")
    print_text("Disk")
    for name, use in found.disk.items():
        needed, free = byte_size(use.bytes), byte_size(use.free)
        print_text(f"  {name:<{width}}about {needed} in {use.folder}, which has {free} free")
    print_text("Stages")
    for stage in found.stages:
        print_text(f"  {stage.stage:<{width}}{_describe(stage)}")
    if found.unknown:
        print_text("Not known yet", *(f"  {each}" for each in found.unknown))


def _describe(stage: "StageEstimate") -> str:
    if stage.cached_rows is None:
        return "the cache has results of this model, which may or may not be for these files"
    if stage.rows is None:
        return "nothing cached"
    return f"{stage.cached_rows:,} of {stage.rows:,} rows were cached"

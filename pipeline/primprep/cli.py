"""The `primprep` command. Each subcommand imports its own work, so that --help is quick."""

from collections.abc import Sequence
from dataclasses import asdict
from typing import TYPE_CHECKING

from primprep import benchmark_commands, checking_commands
from primprep.display import print_json
from primprep.settings import (
    BuildSettings,
    EffectsSettings,
    EpisodesSettings,
    ModelsSettings,
    PairsSettings,
    SampleSettings,
    VerifySettings,
)
from primschema._shared.commands import Command, run_command_line
from primschema.errors import DatasetError

if TYPE_CHECKING:
    from primprep.recipes.common import Build

__all__ = ["main"]

_PROBLEMS_SHOWN = 20


def _build(settings: BuildSettings) -> None:
    """Build a dataset of adjective-noun and verb-noun compositions."""
    from primprep.recipes.compositions import build_compositions

    if settings.dry_run:
        _dry_run(settings)
    else:
        _report(build_compositions(settings), settings.as_json)


def _effects(settings: EffectsSettings) -> None:
    """Build a dataset of word and visual effects, and masks, for VQA or temporal grounding."""
    from primprep.recipes.effects import build_effects

    if settings.dry_run:
        _dry_run(settings)
    else:
        _report(build_effects(settings), settings.as_json)


def _dry_run(settings: BuildSettings | EffectsSettings) -> None:
    from primprep.recipes.dry_run import print_dry_run

    print_dry_run(settings)


def _episodes(settings: EpisodesSettings) -> None:
    """Draw a composition dataset's episodes again, and leave its shards as they are."""
    from primprep.recipes.episodes import redraw_episodes

    _report(redraw_episodes(settings), settings.as_json)


def _pairs(settings: PairsSettings) -> None:
    """Write a row for each pair in a corpus's captions."""
    from primprep.recipes.pairs import extract_pairs

    captions, pairs, stages = extract_pairs(settings)
    if settings.as_json:
        reports = list(map(asdict, stages))
        print_json(out=str(settings.out), captions=captions, pairs=pairs, stages=reports)
    else:
        print(f"Wrote {pairs:,} pairs from {captions:,} captions to {settings.out}")


def _verify(settings: VerifySettings) -> None:
    """Check a dataset's files, indexes and arrays against its manifest."""
    from primschema import Dataset
    from primschema._shared.console import progress
    from primschema.verification import verify

    dataset = Dataset(settings.dataset)
    files = len(dataset.manifest.files)
    with progress("verify", files) as advance:
        problems = verify(dataset, advance)
    if settings.as_json:
        print_json(ok=not problems, files=files, problems=problems)
    if problems:
        listed = "".join(f"\n  {problem}" for problem in problems[:_PROBLEMS_SHOWN])
        more = "\n  ... (--json lists them all)" if len(problems) > _PROBLEMS_SHOWN else ""
        raise DatasetError(f"{dataset.root} is damaged. Copy or build it again.{listed}{more}")
    if not settings.as_json:
        items = sum(split.items for split in dataset.manifest.splits.values())
        print(f"{dataset.root} is sound: {files:,} files, {items:,} items")


def _models(settings: ModelsSettings) -> None:
    """Download the models that a build will need, for machines with no network."""
    from primprep.recipes.fetch import fetch_models

    records = fetch_models(settings)
    if settings.as_json:
        print_json(models=[each.model_dump(include={"name", "weights_sha256"}) for each in records])
    else:
        print(*(f"{record.name} is ready" for record in records), sep="\n")


def _sample(settings: SampleSettings) -> None:
    """Generate a small world of coloured shapes, in the layouts of COCO, CLEVR and Charades-CG."""
    from primprep.sample import write_sample

    write_sample(settings.folder, settings.count, settings.seed)
    print(f"Wrote a generated world to {settings.folder}")


def _report(build: "Build", as_json: bool) -> None:
    from primschema._shared.console import warn

    out, manifest, stages = build
    for warning in manifest.warnings:
        warn(warning)
    if as_json:
        splits = {
            name: {"media": split.media, "items": split.items, **split.novelty}
            for name, split in manifest.splits.items()
        }
        summary = manifest.model_dump(include={"name", "counts", "episodes", "warnings"})
        print_json(out=str(out), splits=splits, stages=list(map(asdict, stages)), **summary)
        return
    width = max(map(len, ["episodes", *manifest.splits]))
    print(f"Built {manifest.name} in {out}")
    for name, split in manifest.splits.items():
        novelty = ", ".join(f"{count:,} {label}" for label, count in split.novelty.items())
        sizes = f"{split.media:>9,} media {split.items:>10,} items"
        print(f"  {name:<{width}}{sizes}" + (f" ({novelty})" if novelty else ""))
    if episodes := manifest.episodes:
        print(f"  {'episodes':<{width}}{episodes.count:>9,} of {episodes.shots} shots")
    for kind, tally in manifest.counts.items():
        print(
            f"  {kind:<{width}}{tally.read:>9,} read = {tally.kept:,} kept + "
            f"{tally.excluded:,} excluded + {tally.dropped:,} dropped; {tally.repaired:,} repaired"
        )


_COMMANDS = [
    Command("build", BuildSettings, _build),
    Command("effects", EffectsSettings, _effects),
    Command("episodes", EpisodesSettings, _episodes),
    Command("pairs", PairsSettings, _pairs),
    *benchmark_commands.COMMANDS,
    Command("verify", VerifySettings, _verify),
    *checking_commands.COMMANDS,
    Command("models", ModelsSettings, _models),
    Command("sample", SampleSettings, _sample),
]


def main(argv: Sequence[str] | None = None) -> int:
    description = "Prepare datasets for compositional generalisation in vision and language."
    return run_command_line("primprep", description, _COMMANDS, argv)

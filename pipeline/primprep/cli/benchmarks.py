"""The commands for making a benchmark of one's own."""

import shlex
from dataclasses import asdict
from typing import TYPE_CHECKING

from primprep import api
from primprep.settings import ExportSplitSettings, PairsSettings, SuggestSettings
from primschema._shared.cli import Command, print_json, print_text

if TYPE_CHECKING:
    from primprep.recipes.compositions.pairs import Extraction
    from primprep.recipes.compositions.suggest import Proposal
    from primprep.splits.exported import ExportedSplit

_PANEL = "Make your own benchmark"


def _show_pairs(found: "Extraction", settings: PairsSettings) -> None:
    print_text(f"Wrote {found.pairs:,} pairs from {found.captions:,} captions to {settings.out}")


def _pairs_as_json(found: "Extraction", settings: PairsSettings) -> None:
    stages = list(map(asdict, found.stages))
    print_json(out=str(settings.out), captions=found.captions, pairs=found.pairs, stages=stages)


def _show_proposal(proposal: "Proposal", settings: SuggestSettings) -> None:
    suggestions, train, _, removed = proposal
    width = max(len(suggestion.pair) for suggestion in suggestions) + 2
    titles = ("in test", "removed", "modifier left", "noun left")
    print_text(f"{'Images':<{width}}" + "".join(f"{title:>15}" for title in titles))
    for pair, *counts in suggestions:
        print_text(f"{pair:<{width}}" + "".join(f"{count:>15,}" for count in counts))
    share = f"{removed / train:.0%}"
    print_text(f"Together they remove {removed:,} of {train:,} training images ({share}).")
    if settings.out:
        quoted = shlex.quote(str(settings.out))
        print_text(f"Wrote them to {settings.out}. Build with --holdout {quoted}")


def _proposal_as_json(proposal: "Proposal", settings: SuggestSettings) -> None:
    suggestions, train, test, removed = proposal
    pairs = [suggestion._asdict() for suggestion in suggestions]
    print_json(pairs=pairs, train_images=train, test_images=test, removed_images=removed)


def _show_split(exported: "ExportedSplit", settings: ExportSplitSettings) -> None:
    listed = ", ".join(f"{len(split.media):,} {name}" for name, split in exported.splits.items())
    print_text(f"Wrote the ids of {listed} media to {settings.out}")


def _split_as_json(exported: "ExportedSplit", settings: ExportSplitSettings) -> None:
    sizes = {name: len(split.media) for name, split in exported.splits.items()}
    print_json(out=str(settings.out), media=sizes)


COMMANDS = [
    Command(
        "pairs",
        api.extract_pairs,
        _show_pairs,
        _pairs_as_json,
        arguments=["source"],
        examples=["primprep pairs /data/coco --out pairs.parquet"],
        panel=_PANEL,
    ),
    Command(
        "suggest",
        api.suggest_pairs,
        _show_proposal,
        _proposal_as_json,
        arguments=["source"],
        examples=["primprep suggest captions.jsonl --count 12 --out pairs.txt"],
        panel=_PANEL,
    ),
    Command(
        "export-split",
        api.export_split,
        _show_split,
        _split_as_json,
        arguments=["dataset"],
        examples=["primprep export-split shards/compcoco --out split.json"],
        panel=_PANEL,
    ),
]

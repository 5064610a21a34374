"""The commands for making a benchmark of one's own. Each imports its own work."""

import json

from primprep.settings import ExportSplitSettings, SuggestSettings
from primschema._shared.commands import Command
from primschema._shared.console import warn


def _suggest(settings: SuggestSettings) -> None:
    """Propose pairs to hold out: each has test images, and its words stay common in training."""
    from primprep.recipes.suggest import propose_pairs

    proposal = propose_pairs(settings)
    suggestions, train, test, removed = proposal
    if len(suggestions) < settings.count:
        warn(
            f"Only {len(suggestions)} pairs fit together. For more, lower --min-test-images or "
            "--min-train-images, or raise --max-removed."
        )
    if settings.as_json:
        totals = {"train_images": train, "test_images": test, "removed_images": removed}
        print(json.dumps({"pairs": [s._asdict() for s in suggestions], **totals}, indent=2))
        return
    width = max(len(suggestion.pair) for suggestion in suggestions) + 2
    titles = ("in test", "removed", "modifier left", "noun left")
    print(f"{'Images':<{width}}" + "".join(f"{title:>15}" for title in titles))
    for pair, *counts in suggestions:
        print(f"{pair:<{width}}" + "".join(f"{count:>15,}" for count in counts))
    print(f"Together they remove {removed:,} of {train:,} training images ({removed / train:.0%}).")
    if settings.out:
        print(f"Wrote them to {settings.out}. Build with --holdout {settings.out}")


def _export_split(settings: ExportSplitSettings) -> None:
    """Write a dataset's split as ids alone, to share without the captions or images."""
    from primprep.recipes.export_split import export_split

    sizes = {name: len(split.media) for name, split in export_split(settings).splits.items()}
    if settings.as_json:
        print(json.dumps({"out": str(settings.out), "media": sizes}, indent=2))
    else:
        listed = ", ".join(f"{count:,} {name}" for name, count in sizes.items())
        print(f"Wrote the ids of {listed} media to {settings.out}")


COMMANDS: list[Command] = [
    Command("suggest", SuggestSettings, _suggest),
    Command("export-split", ExportSplitSettings, _export_split),
]

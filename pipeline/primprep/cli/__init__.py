"""The `primprep` command. Each subcommand calls a function of the API, and prints its result."""

from collections.abc import Sequence

from primprep.cli import benchmarks, building, checking, exporting, layers, upkeep
from primprep.cli.panels import PANELS
from primschema._shared.cli import Program

__all__ = ["main"]

PROGRAM = Program(
    "primprep",
    "Prepare datasets for compositional generalisation in vision and language.",
    [
        *building.COMMANDS,
        *layers.COMMANDS,
        *exporting.COMMANDS,
        *benchmarks.COMMANDS,
        *checking.COMMANDS,
        *upkeep.COMMANDS,
    ],
    PANELS,
)


def main(argv: Sequence[str] | None = None) -> int:
    """Run a command line, and return its exit code."""
    return PROGRAM.main(argv)

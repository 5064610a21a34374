"""The `primtrain` command. Each subcommand calls a function of the API, and prints its result."""

import os
from collections.abc import Sequence
from contextlib import ExitStack, redirect_stdout
from io import StringIO

from primschema._shared.cli import Program
from primtrain.cli.commands import COMMANDS
from primtrain.cli.panels import PANELS

__all__ = ["main"]

PROGRAM = Program("primtrain", "Train and evaluate models on primprep datasets.", COMMANDS, PANELS)


def main(argv: Sequence[str] | None = None) -> int:
    """Run a command line, and return its exit code."""
    with ExitStack() as stack:
        # Under torchrun every rank has the result, and only the first should print it.
        if os.environ.get("RANK", "0") != "0" and "WORLD_SIZE" in os.environ:
            stack.enter_context(redirect_stdout(StringIO()))
        return PROGRAM.main(argv)

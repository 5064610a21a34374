"""The frame of a command line: subcommands, and failures as one message."""

import argparse
import os
import signal
import sys
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from importlib.metadata import version
from typing import Any

from primschema._shared.settings import Settings
from primschema.errors import PrimError


@dataclass(frozen=True)
class Command:
    """A subcommand. The docstring of `run` is its help; `run` imports what is heavy itself."""

    name: str
    settings: type[Settings]
    run: Callable[[Any], None]


def run_command_line(
    program: str, description: str, commands: Sequence[Command], argv: Sequence[str] | None
) -> int:
    """Run the chosen subcommand, and return the exit status."""
    # No abbreviations: each would be a promise that a later flag could break.
    parser = argparse.ArgumentParser(prog=program, description=description, allow_abbrev=False)
    parser.add_argument("--version", action="version", version=version("primprep"))
    subparsers = parser.add_subparsers(required=True, metavar="COMMAND")
    for command in commands:
        summary = command.run.__doc__
        subparser = subparsers.add_parser(
            command.name, help=summary, description=summary, allow_abbrev=False
        )
        command.settings.add_arguments(subparser)
        subparser.set_defaults(command=command)
    arguments = parser.parse_args(argv)

    try:
        arguments.command.run(arguments.command.settings.from_arguments(arguments))
    except (PrimError, OSError) as error:
        if os.environ.get("PRIMPREP_TRACEBACK"):
            raise
        print(f"{program}: error: {error}", file=sys.stderr)
        return 1
    except KeyboardInterrupt:
        print(f"{program}: interrupted", file=sys.stderr)
        return 128 + signal.SIGINT
    return 0

"""A program of subcommands: its help, its exit codes, and failures as one message."""

import os
import sys
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from inspect import Signature
from typing import Any

import typer

from primschema._shared.cli.command import Call, Command
from primschema._shared.cli.options import Panels, parameters, plain
from primschema._shared.cli.process import INTERRUPTED
from primschema._shared.cli.typer_classes import Group, Subcommand
from primschema._shared.console import respelling
from primschema._shared.spelling import as_flags
from primschema._shared.text import printable_lines
from primschema._shared.version import VERSION
from primschema.errors import PrimError, UserCodeError


@dataclass(frozen=True)
class Program:
    name: str
    description: str
    commands: Sequence[Command]
    panels: Panels

    def main(self, argv: Sequence[str] | None = None) -> int:
        """Run a command line. Returns 0, or 1 for a failure, or 130 for Ctrl-C."""
        call = self.parse(argv)
        try:
            with respelling(as_flags):
                call.run()
        except (PrimError, OSError) as error:
            if os.environ.get("PRIMPREP_TRACEBACK"):
                raise
            message = str(error) if isinstance(error, UserCodeError) else as_flags(str(error))
            print(f"{self.name}: error: {printable_lines(message)}", file=sys.stderr)
            return 1
        except KeyboardInterrupt:
            print(f"{self.name}: interrupted", file=sys.stderr)
            return INTERRUPTED
        return 0

    def parse(self, argv: Sequence[str] | None = None) -> Call:
        """Read a command line. It exits with 0 after --help, and with 2 for wrong usage."""
        calls: list[Call] = []
        try:
            self.typer_command(calls.append).main(argv, prog_name=self.name)
        except SystemExit:
            if not calls:
                raise
        return calls[0]

    def typer_command(self, accept: Callable[[Call], None]) -> Any:
        """The program as typer runs it. The chosen subcommand is handed to `accept`."""
        app = typer.Typer(
            name=self.name,
            help=self.description,
            cls=Group,
            no_args_is_help=True,
            rich_markup_mode="rich",
            context_settings={"help_option_names": ["-h", "--help"]},
        )
        app.callback()(_program_options)
        for command in self.commands:
            examples = "".join(f"\n\n$ {plain(line)}" for line in command.examples)
            app.command(
                command.name,
                help=plain(command.summary),
                epilog=f"[bold]For example[/bold]{examples}",
                rich_help_panel=command.panel,
                cls=Subcommand,
            )(self._callback(command, accept))
        return typer.main.get_command(app)

    def _callback(self, command: Command, accept: Callable[[Call], None]) -> Callable[..., None]:
        def callback(**values: Any) -> None:
            flags = {name: value for name, value in values.items() if value not in (None, [])}
            config = flags.pop("config", None)
            accept(Call(command, flags, config))

        vars(callback)["__signature__"] = Signature(parameters(command, self.panels))
        return callback


def _show_version(wanted: bool) -> None:
    if wanted:
        print(VERSION)
        raise typer.Exit


def _program_options(
    version: bool = typer.Option(
        False, "--version", help="Show the version and exit.", callback=_show_version, is_eager=True
    ),
) -> None:
    pass

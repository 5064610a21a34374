"""What the two commands share. They are built with typer, from the functions of their APIs."""

from primschema._shared.cli.command import Command
from primschema._shared.cli.output import print_json, print_text
from primschema._shared.cli.program import Program

__all__ = ["Command", "Program", "print_json", "print_text"]

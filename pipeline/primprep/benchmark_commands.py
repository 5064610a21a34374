"""The commands for making a benchmark of one's own. Each imports its own work."""

from primschema.support.commands import Command

COMMANDS: list[Command] = []

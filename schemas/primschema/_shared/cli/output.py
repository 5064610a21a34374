"""A command's result, for a person or for a program to read."""

import json

from primschema._shared.text import printable_lines


def print_text(*lines: object) -> None:
    """Print lines that may hold names and paths, which must not act on the terminal."""
    print(printable_lines("\n".join(map(str, lines))))


def print_json(result: object = None, /, **fields: object) -> None:
    """Print `result`, or else an object of the fields."""
    print(json.dumps(fields if result is None else result, indent=2))

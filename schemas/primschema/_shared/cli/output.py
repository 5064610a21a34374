"""A command's result for a program to read."""

import json


def print_json(result: object = None, /, **fields: object) -> None:
    """Print `result`, or else an object of the fields."""
    print(json.dumps(fields if result is None else result, indent=2))

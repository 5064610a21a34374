"""Counts, sizes and other people's text, as they are shown."""

import json

from primschema._shared.text import printable

__all__ = ["byte_size", "counted", "print_json", "printable"]

_BYTE_UNITS = ("B", "kB", "MB", "GB", "TB")


def counted(count: int, noun: str) -> str:
    """As in "1 caption" and "1,000 captions"."""
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def byte_size(size: float) -> str:
    power = sum(size >= 999.95 * 1000**step for step in range(len(_BYTE_UNITS) - 1))
    return f"{size / 1000**power:,.{min(power, 1)}f} {_BYTE_UNITS[power]}"


def print_json(**fields: object) -> None:
    print(json.dumps(fields, indent=2))

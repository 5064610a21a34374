"""Failures that a user can act on. The commands print these as one message, with no traceback."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

from primschema._shared.text import printable_lines


class PrimError(Exception):
    """A fault in the input or the set-up. The message names the cause and the remedy."""

    def __str__(self) -> str:
        return printable_lines(super().__str__())


class DatasetError(PrimError):
    """A dataset is missing, damaged, or in a format that this release cannot read."""


class UserCodeError(PrimError):
    """A user's own part failed. The message has their traceback, and the record it failed on."""


class SettingFault(NamedTuple):
    setting: str | None
    """None if the fault lies between several settings, which `problem` then names."""
    problem: str


class SettingsError(PrimError, ValueError):
    """A setting is unknown, missing or out of range, or does not go with another."""

    def __init__(self, faults: Sequence[SettingFault]) -> None:
        super().__init__(faults)
        self.faults = faults

    def __str__(self) -> str:
        return self.describe(lambda name: f"`{name}=`")

    def describe(self, spell: Callable[[str], str]) -> str:
        """The faults as one sentence, with each setting named by `spell`."""
        text = "; ".join(f"{spell(name)} {what}" if name else what for name, what in self.faults)
        return printable_lines(text if text.endswith((".", "?")) else f"{text}.")

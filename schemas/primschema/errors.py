"""Failures that a user can act on. The commands print these as one message, with no traceback."""


class PrimError(Exception):
    """A fault in the input or the set-up. The message names the cause and the remedy."""


class DatasetError(PrimError):
    """A dataset is missing, damaged, or in a format that this release cannot read."""

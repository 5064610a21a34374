"""Showing other people's text: nothing in it may act on a terminal or reorder a page."""

import re

# Control codes, line separators, the marks that reorder text, and halves of characters.
_ACTIVE = re.compile("[\x00-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff]")


def printable(text: str, limit: int = 500) -> str:
    """At most `limit` of its characters, on one line, with control codes spelt out."""
    cut = text if len(text) <= limit else text[: limit - 1] + "…"
    return _ACTIVE.sub(lambda found: " " if found[0] in "\t\n\r" else ascii(found[0])[1:-1], cut)

"""Texts that read the same must match, however a program encoded them."""

import unicodedata


def canonical(text: str) -> str:
    """With composed accents, and one plain space for any run of white space."""
    return " ".join(unicodedata.normalize("NFC", text).split())

"""Normalise text, so that answers that look the same match however they were encoded."""

import unicodedata


def canonical(text: str) -> str:
    """Compose accents, and replace each run of white space with one space."""
    return " ".join(unicodedata.normalize("NFC", text).split())

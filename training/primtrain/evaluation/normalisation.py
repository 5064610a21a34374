"""Normalise text, so that answers that look the same match however they were encoded."""

import re
import unicodedata

_BOOLEANS = {"true": "yes", "false": "no"}
_WHOLE_NUMBER = re.compile(r"(-?[0-9]+)(?:\.0+|,00?)")


def canonical(text: str) -> str:
    """Compose accents, and replace each run of white space with one space."""
    return " ".join(unicodedata.normalize("NFC", text).split())


def plain_answer(answer: str) -> str:
    """Undo what a table or a sentence does to an answer: `True`, `3.0`, `Yes.` or `"red"`."""
    bare = canonical(answer).lower().rstrip(".!").strip("\"'").rstrip(".! ") or answer
    whole = _WHOLE_NUMBER.fullmatch(bare)
    return whole[1] if whole else _BOOLEANS.get(bare, bare)

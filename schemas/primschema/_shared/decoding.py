"""Turn the bytes of a user's file into text, lines or JSON."""

import json
from collections import Counter
from typing import Any

from primschema.errors import PrimError


def decode(data: bytes, origin: str) -> str:
    """UTF-8, UTF-16 or UTF-32. Guessing at any other encoding would garble words."""
    try:
        return data.decode(json.detect_encoding(data))
    except UnicodeDecodeError as error:
        line = data.count(b"\n", 0, error.start) + 1
        raise PrimError(f"{origin}, line {line}: not valid UTF-8. Save it as UTF-8.") from None


def lines(text: str) -> list[str]:
    """Unlike str.splitlines, this does not break a caption at U+2028 or U+0085."""
    return text.replace("\r\n", "\n").replace("\r", "\n").split("\n")


def parse_json(text: str, origin: str, **options: Any) -> Any:
    try:
        return json.loads(text, **options)
    except (ValueError, RecursionError) as error:
        raise PrimError(
            f"{origin} is not valid JSON ({error}). Fix it, or fetch it again."
        ) from None


def unique_keys(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    """An `object_pairs_hook` that refuses a repeated key. By default, json keeps the last value."""
    record = dict(pairs)
    if len(record) < len(pairs):
        ((key, _),) = Counter(key for key, _ in pairs).most_common(1)
        raise ValueError(f"the key {key!r:.80} is given twice")
    return record

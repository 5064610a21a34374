"""Help with a mistyped name."""

from collections.abc import Iterable
from difflib import get_close_matches


def suggestion(name: str, known: Iterable[str], prefix: str = "") -> str:
    """A sentence, with a space before it, that offers the nearest known name. Empty if none is."""
    others = {other.lower(): other for other in known if other != name}
    nearest = get_close_matches(name.lower(), others, n=1)
    return f" Did you mean {prefix}{others[nearest[0]]}?" if nearest else ""

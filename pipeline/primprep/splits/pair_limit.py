"""Drop a caption with too many pairs. Each item repeats its caption, so the cost is quadratic."""

from collections.abc import Sized

from primprep.engine.ledger import Ledger
from primprep.sources.corpus import Media, Text

MAX_PAIRS = 100


def drop_if_over_limit(media: Media, text: Text, pairs: Sized, ledger: Ledger) -> bool:
    """Whether the caption was dropped."""
    if len(pairs) <= MAX_PAIRS:
        return False
    reason = f"{len(pairs):,} pairs, over the limit of {MAX_PAIRS} in a caption"
    ledger.drop("text", f"{media.id}/{text.id}", reason)
    return True

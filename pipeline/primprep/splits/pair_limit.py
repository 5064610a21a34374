"""Drop a caption with too many pairs. Each item repeats its caption, so the cost is quadratic."""

from primprep.engine.ledger import Ledger

MAX_PAIRS = 100


def drop_if_over_limit(media_id: str, text_id: str, pairs: int, ledger: Ledger) -> bool:
    """Whether the caption was dropped."""
    if pairs <= MAX_PAIRS:
        return False
    reason = f"{pairs:,} pairs, over the limit of {MAX_PAIRS} in a caption"
    ledger.drop("text", f"{media_id}/{text_id}", reason)
    return True

"""Keep Python's cycle collector from walking a corpus again and again while it is being made."""

import gc
from collections.abc import Iterator
from contextlib import contextmanager

_ALLOCATIONS_BETWEEN_COLLECTIONS = 200_000
_COLLECTIONS_BETWEEN_WIDER_ONES = 100


@contextmanager
def rare_collections() -> Iterator[None]:
    """Collect garbage rarely, in a block or function that makes millions of small objects."""
    usual, wider, widest = gc.get_threshold()
    if usual >= _ALLOCATIONS_BETWEEN_COLLECTIONS:  # Another thread, or a caller, will restore it.
        yield
        return
    gc.set_threshold(_ALLOCATIONS_BETWEEN_COLLECTIONS, _COLLECTIONS_BETWEEN_WIDER_ONES, widest)
    try:
        yield
    finally:
        gc.set_threshold(usual, wider, widest)

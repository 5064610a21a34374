"""Recognise that Stanza ran out of memory, which it reports in several ways."""

from collections.abc import Iterator
from contextlib import contextmanager

from primschema import PrimError

# Stanza's parser turns torch's OutOfMemoryError into a RuntimeError, so only the text is left.
_GPU_SIGNS = ("out of memory", "_ALLOC_FAILED")
_CPU_SIGN = "can't allocate memory"


@contextmanager
def explaining_lack_of_memory() -> Iterator[None]:
    try:
        yield
    except (RuntimeError, MemoryError) as error:
        if isinstance(error, MemoryError) or _CPU_SIGN in str(error):
            raise PrimError(
                "Stanza ran out of memory. Each worker loads its own models, so use fewer "
                "`workers=`, and run it again: finished partitions are kept."
            ) from None
        if any(sign in str(error) for sign in _GPU_SIGNS):
            raise PrimError(
                "Stanza ran out of GPU memory. Several workers may share a GPU, so use fewer "
                "`workers=`, or `device='cpu'`, and run it again: finished partitions are kept."
            ) from None
        raise

"""Feeding a model in batches that shrink when the GPU runs out of memory."""

from collections.abc import Callable, Iterable, Iterator
from itertools import islice
from typing import TypeVar

import torch

from primschema.errors import PrimError

Input = TypeVar("Input")
Output = TypeVar("Output")


def in_fitting_batches(
    inputs: Iterable[Input],
    run: Callable[[list[Input]], Output],
    *,
    size: Callable[[], int],
    shrink: Callable[[int], bool],
    smallest_batch: str,
) -> Iterator[Output]:
    """Each batch's output, in order. `inputs` is read once, and only as far as is needed.

    When a batch runs out of memory, `shrink` is called with its length. It makes later batches
    smaller, or returns False if it cannot. The error then quotes `smallest_batch`, a description
    of the work that did not fit.
    """
    unread = iter(inputs)
    waiting: list[Input] = []
    while waiting := waiting + list(islice(unread, max(0, size() - len(waiting)))):
        batch = waiting[: size()]
        try:
            output = run(batch)
        except torch.OutOfMemoryError:
            # Retry outside this block, once the traceback has released its tensors.
            if not shrink(len(batch)):
                raise PrimError(
                    f"The GPU has too little free memory for {smallest_batch}. Free some, or pass "
                    "`device='cpu'`."
                ) from None
        else:
            del waiting[: len(batch)]
            yield output

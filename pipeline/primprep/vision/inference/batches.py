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
    least: str,
) -> Iterator[Output]:
    """Each batch's output, in order. `inputs` is read once, and only as far as is needed.

    `shrink` is told the length of a batch that did not fit, and says whether it could lower
    `size` or anything else that `run` goes by. If not, the error names `least`, the least work.
    """
    unread = iter(inputs)
    waiting: list[Input] = []
    while waiting := waiting + list(islice(unread, max(0, size() - len(waiting)))):
        batch = waiting[: size()]
        try:
            output = run(batch)
        except torch.OutOfMemoryError:
            # The next try lies outside this block, where the traceback no longer holds tensors.
            if not shrink(len(batch)):
                raise PrimError(
                    f"The GPU has too little free memory for {least}. Free some, or pass "
                    "--device cpu."
                ) from None
        else:
            del waiting[: len(batch)]
            yield output

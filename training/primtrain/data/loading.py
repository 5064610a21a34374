"""Build batches in a given order, in this process or in workers."""

from collections.abc import Callable, Iterator, Sequence
from itertools import islice
from typing import Generic, TypeVar

import torch
from torch.utils.data import DataLoader, Dataset

from primschema import PrimError
from primtrain.hardware import Hardware

Request = TypeVar("Request")
Batch = TypeVar("Batch")


def load_batches(
    build: Callable[[Request], Batch], requests: Sequence[Request], hardware: Hardware
) -> Iterator[Batch]:
    """`build` each request. A request says everything, so workers hold no epoch and no seed."""
    loader = DataLoader(
        _Builder(build),
        sampler=requests,
        batch_size=None,
        num_workers=min(hardware.workers, len(requests)),
        pin_memory=hardware.device.type == "cuda",
        # Or the loader would draw from the generator that dropout uses.
        generator=torch.Generator(),
    )
    for batch in loader:
        if isinstance(batch, Exception):
            raise batch
        yield batch


def in_groups(batches: Iterator[Batch], size: int) -> Iterator[list[Batch]]:
    """`itertools.batched`, which Python 3.11 lacks."""
    while group := list(islice(batches, size)):
        yield group


class _Builder(Dataset[Batch | Exception], Generic[Request, Batch]):
    def __init__(self, build: Callable[[Request], Batch]) -> None:
        self._build = build

    def __getitem__(self, request: Request) -> Batch | Exception:
        try:
            return self._build(request)
        except (PrimError, OSError) as error:
            # Raised in a worker, it would come back with a traceback pasted into its message.
            return error

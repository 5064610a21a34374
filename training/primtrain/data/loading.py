"""Build batches in a given order, in this process or in workers."""

from collections.abc import Callable, Iterator, Sequence
from typing import Generic, Protocol, Self, TypeVar

import torch
from torch.utils.data import DataLoader, Dataset

from primschema import PrimError
from primtrain.loop.hardware import Hardware


class Movable(Protocol):
    def to(self, device: torch.device) -> Self: ...


Request = TypeVar("Request")
Batch = TypeVar("Batch", bound=Movable)


def load_batches(
    build: Callable[[Request], Batch], requests: Sequence[Request], hardware: Hardware
) -> Iterator[Batch]:
    """`build` each request, on the device. A request says everything, so workers hold no epoch."""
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
        yield batch.to(hardware.device)


class _Builder(Dataset[Batch | Exception], Generic[Request, Batch]):
    def __init__(self, build: Callable[[Request], Batch]) -> None:
        self._build = build

    def __getitem__(self, request: Request) -> Batch | Exception:
        try:
            return self._build(request)
        except (PrimError, OSError) as error:
            # Raised in a worker, it would come back with a traceback pasted into its message.
            return error

"""Build batches in a given order, in this process or in workers."""

import sys
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Generic, Protocol, Self, TypeVar

import torch
from torch.utils.data import DataLoader, Dataset, IterableDataset

from primschema import PrimError
from primtrain.loop.hardware import Hardware


class Movable(Protocol):
    def to(self, device: torch.device) -> Self: ...


Request = TypeVar("Request")
Batch = TypeVar("Batch", bound=Movable)


def load_batches(
    build: Callable[[Request], Batch], requests: Sequence[Request], hardware: Hardware
) -> Iterator[Batch]:
    """Build the batch of each request, and move it to the device."""
    workers = min(hardware.workers, len(requests))
    return _load(_Builder(build), requests, workers, hardware)


def load_stream(
    stream: Iterable[Request], build: Callable[[Request], Batch], hardware: Hardware
) -> Iterator[Batch]:
    """Build a batch from each value of a stream, and move it to the device."""
    return _load(_StreamBuilder(stream, build), None, hardware.workers, hardware)


def _load(
    builder: Dataset[Batch | Exception],
    requests: Sequence[object] | None,
    workers: int,
    hardware: Hardware,
) -> Iterator[Batch]:
    loader = DataLoader(
        builder,
        sampler=requests,
        batch_size=None,
        num_workers=workers,
        # Forked workers need no `__main__` guard, and can use a task defined in a notebook.
        multiprocessing_context="fork" if workers and sys.platform == "linux" else None,
        pin_memory=hardware.device.type == "cuda",
        # Otherwise the loader would draw from the generator that dropout uses.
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
            # If a worker raised it, PyTorch would paste a traceback into its message.
            return error


class _StreamBuilder(IterableDataset[Batch | Exception], Generic[Request, Batch]):
    def __init__(self, stream: Iterable[Request], build: Callable[[Request], Batch]) -> None:
        self._stream = stream
        self._build = build

    def __iter__(self) -> Iterator[Batch | Exception]:
        return _until_error(map(self._build, self._stream))


def _until_error(batches: Iterator[Batch]) -> Iterator[Batch | Exception]:
    try:
        yield from batches
    except (PrimError, OSError) as error:
        yield error

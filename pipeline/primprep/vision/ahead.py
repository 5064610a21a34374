"""Preparing a GPU's inputs in threads, ahead of the model and in bounded memory. Imports no torch.

Pillow and FFmpeg release the GIL while they work. Without a GPU there is a worker on every core
already, so inputs are prepared as they are read.
"""

import threading
import warnings
from collections import deque
from collections.abc import Callable, Generator, Iterable, Iterator, Sequence
from concurrent.futures import Executor, Future, ThreadPoolExecutor
from contextlib import closing, contextmanager
from typing import Generic, TypeVar

from primprep.engine.local_cluster import usable_cores

Input = TypeVar("Input")
Output = TypeVar("Output")
Stream = Generator[Output, None, None]

_MOST_THREADS = 16
_INPUTS_AHEAD = 64
_BYTES_AHEAD = 2 << 30


@contextmanager
def prepared_ahead(
    prepare: Callable[[Input], Output], inputs: Iterable[Input], on_gpu: bool
) -> Iterator[Iterator[Output]]:
    """Like `map`."""
    if not on_gpu:
        yield map(prepare, inputs)
        return
    with _threads() as pool:
        yield _bounded_map(pool, prepare, inputs)


@contextmanager
def streamed_ahead(
    streams: Sequence[Stream[Output]], count_bytes: Callable[[Output], int], on_gpu: bool
) -> Iterator[Iterator[Iterator[Output]]]:
    """Run several generators at once, and give each one's items and error in turn.

    Taking the next stream discards what is left of the one before.
    """
    if not on_gpu:
        yield iter(streams)
        return
    with _threads() as pool, closing(_Queues(len(streams), count_bytes)) as queues:
        filled = [pool.submit(queues.fill, *numbered) for numbered in enumerate(streams)]
        yield queues.in_turn(filled)


@contextmanager
def _threads() -> Iterator[Executor]:
    pool = ThreadPoolExecutor(min(usable_cores(), _MOST_THREADS))
    # The threads call `catch_warnings`, which is not thread-safe. This one restores the filters.
    with warnings.catch_warnings(action="ignore"):
        try:
            yield pool
        finally:
            pool.shutdown(cancel_futures=True)


def _bounded_map(
    pool: Executor, function: Callable[[Input], Output], inputs: Iterable[Input]
) -> Iterator[Output]:
    pending: deque[Future[Output]] = deque()
    for each in inputs:
        pending.append(pool.submit(function, each))
        if len(pending) > _INPUTS_AHEAD:
            yield pending.popleft().result()
    while pending:
        yield pending.popleft().result()


class _Queues(Generic[Output]):
    """A queue for each stream. They share one limit, as streams differ greatly in length."""

    def __init__(self, count: int, count_bytes: Callable[[Output], int]) -> None:
        self._count_bytes = count_bytes
        self._queues: list[deque[Output]] = [deque() for _ in range(count)]
        self._ended = [False] * count
        self._turn = self._bytes = 0
        self._changed = threading.Condition()

    def fill(self, number: int, stream: Stream[Output]) -> None:
        try:
            with closing(stream):
                for item in stream:
                    if not self._put(number, item):
                        break
        finally:
            with self._changed:
                self._ended[number] = True
                self._changed.notify_all()

    def in_turn(self, filled: list[Future[None]]) -> Iterator[Iterator[Output]]:
        for number, future in enumerate(filled):
            yield self._drain(number, future)
            self._discard_before(number + 1)

    def close(self) -> None:
        self._discard_before(len(self._queues))

    def _put(self, number: int, item: Output) -> bool:
        queue = self._queues[number]
        with self._changed:
            # The stream that is being read may pass the limit, or later ones could block it.
            self._changed.wait_for(
                lambda: self._bytes < _BYTES_AHEAD or (number <= self._turn and not queue)
            )
            if wanted := number >= self._turn:
                queue.append(item)
                self._bytes += self._count_bytes(item)
                self._changed.notify_all()
            return wanted

    def _drain(self, number: int, filled: Future[None]) -> Iterator[Output]:
        queue = self._queues[number]
        while True:
            with self._changed:
                self._changed.wait_for(lambda: queue or self._ended[number])
                if not queue:
                    break
                item = queue.popleft()
                self._bytes -= self._count_bytes(item)
                self._changed.notify_all()
            yield item
        filled.result()  # Raises the stream's error.

    def _discard_before(self, turn: int) -> None:
        with self._changed:
            for queue in self._queues[self._turn : turn]:
                self._bytes -= sum(map(self._count_bytes, queue))
                queue.clear()
            self._turn = turn
            self._changed.notify_all()

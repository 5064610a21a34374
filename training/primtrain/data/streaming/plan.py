"""The order of a streamed epoch. It does not depend on the number of ranks or workers.

An epoch is a row of slots, one for each item, which is cut into batches. The shards are shuffled
and taken a few at a time, as a group. A group is read in windows, each with the next stretch of
every shard of the group. A window's items are shuffled into the next slots.

That shuffle keeps a sample's items at one place in the batch, and in steps that are a multiple
of 8 apart. Ranks share a batch by place and workers take steps in turn, so nearly every sample is
needed by one process only, with any number of ranks and with 1, 2, 4 or 8 workers.
"""

import math
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from primtrain.data.shuffling import Rows, batch_bounds, epoch_bits
from primtrain.loop.ranks import Ranks

_SHARDS_IN_GROUP = 4
_STRIDES = (8, 4, 2, 1)


class Group(NamedTuple):
    shards: list[int]
    slots: range


class Window(NamedTuple):
    """Each array has an entry for each of the window's slots, in order."""

    rows: Rows
    """The item, as a row of the group's shards laid end to end."""
    steps: Rows
    places: Rows
    """The item's position in its batch."""


class StreamPlan:
    """`items` and `samples` have the counts of each shard. `buffer` is a window's samples."""

    def __init__(
        self,
        items: Sequence[int],
        samples: Sequence[int],
        batch_size: int,
        buffer: int,
        seed: int | None,
    ) -> None:
        """With no seed, the items come in stored order."""
        self._items, self._samples = np.array(items, np.intp), np.array(samples, np.intp)
        self._batch_size, self._buffer, self._seed = batch_size, buffer, seed
        self.bounds = batch_bounds(sum(items), batch_size)
        self.sizes = np.diff(self.bounds)

    def groups(self, epoch: int) -> list[Group]:
        shards = np.flatnonzero(self._items)
        if not len(shards):
            return []
        size = math.ceil(self._buffer / self._samples[shards].mean())
        if self._seed is not None:
            shards = shards[np.argsort(self._bits(len(shards), epoch, "shards"))]
            size = max(size, _SHARDS_IN_GROUP)
        groups, start = [], 0
        for members in np.array_split(shards, math.ceil(len(shards) / size)):
            stop = start + int(self._items[members].sum())
            groups.append(Group(members.tolist(), range(start, stop)))
            start = stop
        return groups

    def windows(self, epoch: int, group: Group, samples: Sequence[Rows]) -> Iterator[Window]:
        """`samples` has an array for each shard, which numbers its items' samples from 0."""
        counts = [int(own[-1]) + 1 for own in samples]
        firsts = np.cumsum([0, *counts])
        total, start = int(firsts[-1]), group.slots.start
        count = math.ceil(total / self._buffer)
        numbers = np.concatenate(
            [own + first for own, first in zip(samples, firsts[:-1], strict=True)]
        )
        # A stride is as long as still lets a batch have all its items from different samples.
        per_place = total / count / self._batch_size
        stride = next(each for each in _STRIDES if each <= max(per_place, 1))
        if self._seed is None:
            in_window, order = numbers * count // total, numbers
        else:
            in_window = self._stretches(epoch, group, counts, count)[numbers]
            # Neighbours move in runs, to make reads longer. A batch gets about two from a run.
            run = max(1, int(2 * per_place / stride))
            order = self._bits(total, epoch, f"runs {start}").argsort()[numbers // run]

        by_window = np.lexsort((order, in_window))
        for rows in np.split(by_window, np.flatnonzero(np.diff(in_window[by_window])) + 1):
            slots = np.arange(start, start + len(rows))
            steps = np.searchsorted(self.bounds, slots, "right") - 1
            places = slots - self.bounds[steps]
            if self._seed is not None:
                ties = self._bits(len(rows), epoch, f"slots {start}")
                rows[np.lexsort((ties, places, steps % stride))] = rows.copy()
            yield Window(rows, steps, places)
            start += len(rows)

    def share(self, steps: Rows, ranks: Ranks) -> tuple[Rows, Rows]:
        """Where a rank's part of these steps' batches starts and stops, as in `np.array_split`."""
        each, spare = np.divmod(self.sizes[steps], ranks.count)
        start = ranks.index * each + np.minimum(ranks.index, spare)
        return start, start + each + (ranks.index < spare)

    def _stretches(self, epoch: int, group: Group, samples: list[int], windows: int) -> Rows:
        """Each sample's window. A shard is read from a random sample, and round to it again."""
        starts = self._bits(len(samples), epoch, f"starts {group.slots.start}")
        stretches = []
        for count, bits in zip(samples, starts.tolist(), strict=True):
            turns = (np.arange(count) + bits % count) % count
            # The random remainder keeps small shards from all falling in the first window.
            stretches.append((turns * windows + bits % windows) // count)
        return np.concatenate(stretches)

    def _bits(self, count: int, epoch: int, purpose: str) -> NDArray[np.uint64]:
        assert self._seed is not None
        return epoch_bits(np.arange(count, dtype=np.uint64), self._seed, purpose, epoch)

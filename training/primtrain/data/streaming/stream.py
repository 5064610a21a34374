"""A split as a stream of collated batches."""

import os
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import Any, NamedTuple, TypeVar

import numpy as np
import pyarrow as pa
import torch
from torch.utils.data import get_worker_info
from webdataset import DataPipeline

from primschema import Dataset, DatasetError
from primschema.masks import Flags
from primtrain.data.layers import Item, Transform
from primtrain.data.sampler import given_ranks, refuse_step, refuse_too_many_ranks
from primtrain.data.shards import ItemReader, collate
from primtrain.data.shuffling import Rows
from primtrain.data.streaming.cache import BlockCache
from primtrain.data.streaming.fetching import fetch, members_of, refuse_cut
from primtrain.data.streaming.indexes import Indexes, StoredIndexes, sample_numbers
from primtrain.data.streaming.passes import Passes, Start
from primtrain.data.streaming.plan import Group, StreamPlan
from primtrain.data.table_rows import TableRows
from primtrain.loop.ranks import Ranks
from primtrain.settings import CACHE_GB, SHUFFLE_BUFFER

Value = TypeVar("Value")


class _Piece(NamedTuple):
    """The part of a window that one process needs, with its bytes."""

    table: TableRows
    rows: Rows
    steps: Rows
    source: Dataset
    tars: set[str]


class ShardStream(DataPipeline):  # type: ignore[misc]
    """One split of a dataset, as an `IterableDataset` of the batches that `collate` makes.

    It reads the tars in long sequential stretches, which suits a URL or a slow disk. Iterate over
    it, or pass it to `DataLoader(stream, batch_size=None, num_workers=4)`. Over all ranks, each
    pass gives every item exactly once. The batches are the same for any number of ranks and
    workers, and an item has the masks that `ShardSampler` gives it. It is a
    `webdataset.DataPipeline`, so `compose` adds that library's stages.

    Args:
        location: A dataset, or its folder or URL.
        split: Such as "train".
        batch_size: The items in a step, counted over all ranks.
        train: Make each pass the next epoch, with its own order and masks, and give all ranks the
            same number of steps. If False, the items come in stored order.
        seed: Decides the order and the masks.
        shuffle_buffer: How many images or videos are shuffled together. All the processes between
            them hold about twice this many in memory.
        masks: If False, training batches have no `epoch_masks`.
        columns: Load only these, besides the item id and the effects. This is faster.
        dtype: The type of the features. They are stored as float16, which is the fastest.
        layers: The names of the layers to load, as in `ShardDataset`.
        transform: A function that is applied to each image or frame.
        features: The name of a layer of features to serve in place of the stored ones.
        cache: A local folder in which to keep what is read, for later epochs and runs.
        cache_gb: The most that the cache may hold, in gigabytes.
        rank: This process's rank. By default, it and `world_size` come from torch.distributed.
        world_size: The number of ranks.
    """

    def __init__(
        self,
        location: Dataset | str | os.PathLike[str],
        split: str,
        batch_size: int = 64,
        *,
        train: bool = True,
        seed: int = 0,
        shuffle_buffer: int = SHUFFLE_BUFFER,
        masks: bool = True,
        columns: Sequence[str] | None = None,
        dtype: torch.dtype = torch.float32,
        layers: Sequence[str] = (),
        transform: Transform | None = None,
        features: str | None = None,
        cache: str | os.PathLike[str] | None = None,
        cache_gb: float = CACHE_GB,
        rank: int | None = None,
        world_size: int | None = None,
    ) -> None:
        super().__init__(self._batches)
        if batch_size < 1 or shuffle_buffer < 1 or not cache_gb > 0:
            raise ValueError("batch_size, shuffle_buffer and cache_gb must be positive")
        self._given_ranks = given_ranks(rank, world_size)
        self._parent_ranks: Ranks | None = None
        self._reader = reader = ItemReader(location, dtype, layers, transform, features)
        self._indexes = indexes = self._open_indexes(split, columns)
        self._plan = StreamPlan(
            indexes.items, indexes.samples, batch_size, shuffle_buffer, seed if train else None
        )
        self._train, self._seed, self._masks = train, seed, masks and train
        self._cache = BlockCache(reader.dataset, cache, int(cache_gb * 1e9)) if cache else None
        self._passes = Passes()

    def set_epoch(self, epoch: int, step: int = 0) -> None:
        """Resume: start the next pass at batch `step` of `epoch`. Both count from 0.

        Earlier batches are not read. Call it on every rank, before iterating over the loader.
        """
        refuse_step(epoch, step, len(self))
        if self._train:
            self._passes.set_next(Start(epoch, step))
        elif step:
            raise ValueError("With train=False, every pass gives all the batches. Leave out step")

    def __len__(self) -> int:
        """The number of batches that this rank gets in a whole epoch."""
        return int(np.count_nonzero(self._own_sizes(self._ranks())))

    def __iter__(self) -> Iterator[dict[str, Any]]:
        if self._train and get_worker_info():
            self._passes.reserve()
        batches: Iterator[dict[str, Any]] = super().__iter__()
        return batches

    def __getstate__(self) -> dict[str, Any]:
        # A worker that is spawned, and not forked, has no process group to ask.
        return vars(self) | {"_parent_ranks": Ranks.current()}

    def _open_indexes(self, split: str, columns: Sequence[str] | None) -> Indexes:
        return StoredIndexes(self._reader, split, columns)

    def _ranks(self) -> Ranks:
        inherited = self._parent_ranks if get_worker_info() else None
        return self._given_ranks or inherited or Ranks.current()

    def _own_sizes(self, ranks: Ranks) -> Rows:
        sizes = self._plan.sizes
        if self._train:
            refuse_too_many_ranks(int(sizes.min()) if len(sizes) else 0, ranks)
        start, stop = self._plan.share(np.arange(len(sizes)), ranks)
        return stop - start

    def _batches(self) -> Iterator[dict[str, Any]]:
        ranks, worker = self._ranks(), get_worker_info()
        sizes = self._own_sizes(ranks)
        epoch, first = self._passes.begin() if self._train else Start(0, 0)
        # A DataLoader asks its workers in turn, which puts their batches back in order.
        turn, workers = (worker.id, worker.num_workers) if worker else (0, 1)
        is_own = np.zeros(len(sizes), np.bool_)
        is_own[np.flatnonzero(sizes)[first + turn :: workers]] = True

        items: list[Item] = []
        for piece in _one_ahead(self._pieces(epoch, is_own, ranks)):
            steps, starts = np.unique(piece.steps, return_index=True)
            for step, rows in zip(steps, np.split(piece.rows, starts[1:]), strict=True):
                items += self._read(piece, rows)
                if len(items) == sizes[step]:  # If not, the next window has the rest.
                    batch, items = self._collate(items, epoch), []
                    yield batch
            del piece

    def _pieces(self, epoch: int, is_own: Flags, ranks: Ranks) -> Iterator[_Piece]:
        for group in self._plan.groups(epoch):
            first, last = np.searchsorted(
                self._plan.bounds, [group.slots[0], group.slots[-1]], "right"
            )
            if is_own[first - 1 : last].any():
                yield from self._pieces_of(group, epoch, is_own, ranks)

    def _pieces_of(self, group: Group, epoch: int, is_own: Flags, ranks: Ranks) -> Iterator[_Piece]:
        dataset, checked = self._reader.dataset, set[str]()
        read = (self._cache or dataset.storage).read_spans
        tables = list(map(self._indexes.table, group.shards))
        samples = [sample_numbers(table["sample_key"]) for table in tables]
        table = pa.concat_tables(tables).combine_chunks()
        table_rows = TableRows(table)
        del tables
        first_rows = np.concatenate([np.diff(numbers, prepend=-1) for numbers in samples]) > 0
        first_rows = np.flatnonzero(first_rows)[np.cumsum(first_rows) - 1]
        for window in self._plan.windows(epoch, group, samples):
            start, stop = self._plan.share(window.steps, ranks)
            own = is_own[window.steps] & (start <= window.places) & (window.places < stop)
            if not own.any():
                continue
            rows = window.rows[own]
            wanted = table.take(np.unique(first_rows[rows]))
            members = list(members_of(dataset, wanted, self._reader.layers.tar_columns))
            tars = {name for name, _, _ in members}
            refuse_cut(dataset, tars - checked, read)
            checked |= tars
            yield _Piece(table_rows, rows, window.steps[own], fetch(dataset, members, read), tars)

    def _read(self, piece: _Piece, rows: Rows) -> list[Item]:
        try:
            return self._reader.read(piece.table.take(rows.tolist()), piece.source)
        except DatasetError:
            if not self._cache:
                raise
        # The fault may lie in the cache alone. If it does not, this raises it again.
        self._cache.forget(map(piece.source.path, piece.tars))
        return self._reader.read(piece.table.take(rows.tolist()))

    def _collate(self, items: list[Item], epoch: int) -> dict[str, Any]:
        for item in items if self._masks else ():
            self._reader.ask_for_masks(item, self._seed, epoch)
        return collate(items)


def _one_ahead(values: Iterator[Value]) -> Iterator[Value]:
    """Make the next value in a thread while the caller uses this one."""
    thread = ThreadPoolExecutor(1, "primtrain-stream")
    try:
        coming = thread.submit(next, values, None)
        while (value := coming.result()) is not None:
            coming = thread.submit(next, values, None)
            yield value
    finally:
        thread.shutdown(wait=False)

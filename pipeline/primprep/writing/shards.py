"""Write splits as shards. Workers get plans, and take the words and features from the cache."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import TypeVar

import pyarrow as pa

from primprep.engine.cluster import Cluster
from primprep.engine.gc_tuning import rare_collections
from primschema._shared.console import progress
from primschema.manifest import FileRecord, ShardRecord, SplitRecord
from primschema.writer import Sample, write_shard

Member = TypeVar("Member")

_FEW_MEMBERS = 1000


class ShardPlan(ABC):
    """What a worker needs to make one shard's samples."""

    @abstractmethod
    def samples(self) -> Iterator[Sample]: ...

    def converted_columns(self) -> dict[str, pa.Array]:
        """Any columns of the samples' items that are at hand in Arrow."""
        return {}


def write_splits(
    folder: Path,
    splits: Mapping[str, Sequence[Member]],
    plan: Callable[[str, Sequence[Member]], ShardPlan],
    schema: pa.Schema,
    shard_size: int,
    cluster: Cluster,
) -> tuple[dict[str, SplitRecord], dict[str, FileRecord]]:
    shards = [
        (split, number, members[start : start + shard_size])
        for split, members in splits.items()
        for number, start in enumerate(range(0, len(members), shard_size))
    ]
    calls = ((folder, split, n, plan(split, members), schema) for split, n, members in shards)
    written: dict[int, ShardRecord] = {}
    files: dict[str, FileRecord] = {}
    run_inline = sum(map(len, splits.values())) <= _FEW_MEMBERS
    with progress("shards", len(shards)) as advance:
        for position, (record, its_files) in cluster.map(_write, calls, run_inline=run_inline):
            written[position] = record
            files |= its_files
            advance(1)

    by_split: dict[str, list[ShardRecord]] = {split: [] for split in splits}
    for position, (split, _, _) in enumerate(shards):
        by_split[split].append(written[position])
    return {split: SplitRecord(shards=records) for split, records in by_split.items()}, files


@rare_collections()
def _write(
    folder: Path, split: str, number: int, plan: ShardPlan, schema: pa.Schema
) -> tuple[ShardRecord, dict[str, FileRecord]]:
    return write_shard(folder, split, number, plan.samples(), schema, plan.converted_columns())

"""Draw episodes from a dataset's training items."""

from collections.abc import Iterator
from dataclasses import asdict
from pathlib import Path
from typing import Any, NamedTuple

import pyarrow as pa
import pyarrow.parquet as pq
import xxhash

from primprep.engine.gc_tuning import rare_collections
from primprep.engine.runner import Engine
from primprep.engine.stage import Stage
from primprep.language.synonyms import Synonyms
from primprep.splits.episodes import EpisodeSource, Target
from primschema.hashing import digest
from primschema.tables import EPISODES

_SCHEMA = pa.schema([("episodes", pa.list_(pa.struct(EPISODES)))])


class EpisodeOptions(NamedTuple):
    synonyms: Synonyms
    shots: int | None
    how_many: int
    seed: int


class _Request(NamedTuple):
    indexes: list[Path]
    items_digest: str
    options: EpisodeOptions


def draw_episodes(
    indexes: list[Path], options: EpisodeOptions, engine: Engine
) -> list[dict[str, Any]]:
    """Draw episodes from the items in these Parquet files."""
    request = _Request(indexes, _digest_items(indexes), options)
    stage = Stage(
        name="episodes",
        version=2,
        compute=_draw,
        identify=_identify,
        partition_size=1,
        run_inline=True,
    )
    (result,) = engine.run(stage, [request]).read([request], "episodes")
    return list(result["episodes"])


def _columns(indexes: list[Path], *names: str) -> Iterator[list[list[str]]]:
    """Read one shard at a time. All the items' words at once would take a gigabyte."""
    for index in indexes:
        with pq.ParquetFile(index) as file:
            table = file.read(names, use_threads=False)
        yield [table[name].to_pylist() for name in names]


def _digest_items(indexes: list[Path]) -> str:
    """Digest only the columns that episodes depend on, so other features or shards reuse them."""
    names = "item_id", "media_id", *Target._fields
    digests = [xxhash.xxh3_128() for _ in names]
    for columns in _columns(indexes, *names):
        for running, values in zip(digests, columns, strict=True):
            running.update("\0".join([*values, ""]).encode())
    return digest([running.hexdigest() for running in digests])


def _identify(request: _Request) -> str:
    _, *numbers = request.options
    return digest([request.items_digest, asdict(request.options.synonyms), numbers])


@rare_collections()
def _draw(requests: list[_Request], _: None) -> pa.Table:
    rows = []
    for indexes, _digest, (synonyms, asked, how_many, seed) in requests:
        item_ids = [item_id for (ids,) in _columns(indexes, "item_id") for item_id in ids]
        items = (
            item
            for media_ids, *words in _columns(indexes, "media_id", *Target._fields)
            for item in zip(media_ids, zip(*words, strict=True), strict=True)
        )
        source = EpisodeSource(items, synonyms)
        shots = source.choose_shots(asked)
        drawn = source.episodes(item_ids, shots, how_many, seed) if shots else ()
        rows.append({"episodes": list(drawn)})
    return pa.Table.from_pylist(rows, _SCHEMA)

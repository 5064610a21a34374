"""Draw episodes from a dataset's training items."""

from collections.abc import Iterator
from dataclasses import asdict
from pathlib import Path
from typing import Any, NamedTuple

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq
import xxhash

from primprep.engine.gc_tuning import rare_collections
from primprep.engine.runner import Engine
from primprep.engine.stage import Stage
from primprep.language.synonyms import Synonyms
from primprep.splits.episodes import ITEM_COLUMNS, EpisodeSource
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


def _read(indexes: list[Path], names: list[str], encoded: bool = False) -> Iterator[pa.Table]:
    """Some columns, one shard at a time. `encoded` ones hold each distinct value once."""
    for index in indexes:
        with pq.ParquetFile(index, read_dictionary=names if encoded else None) as file:
            yield file.read(names, use_threads=False)


def _digest_items(indexes: list[Path]) -> str:
    """Digest only the columns that episodes depend on, so other features or shards reuse them."""
    running = xxhash.xxh3_128()
    for items in _read(indexes, ["item_id", *ITEM_COLUMNS.names]):
        # The last argument is the separator, and the empty value puts one after each row too.
        rows = pc.binary_join_element_wise(*items.columns, "", "\0")
        running.update("".join(rows.to_pylist()).encode())
    return running.hexdigest()


def _identify(request: _Request) -> str:
    _, *numbers = request.options
    return digest([request.items_digest, asdict(request.options.synonyms), numbers])


@rare_collections()
def _draw(requests: list[_Request], _: None) -> pa.Table:
    rows = []
    for indexes, _digest, (synonyms, asked, how_many, seed) in requests:
        items = pa.concat_tables(_read(indexes, ITEM_COLUMNS.names, encoded=True))
        source = EpisodeSource(items, synonyms)
        item_ids = [each for ids in _read(indexes, ["item_id"]) for each in ids[0].to_pylist()]
        shots = source.choose_shots(asked)
        drawn = source.episodes(item_ids, shots, how_many, seed) if shots else ()
        rows.append({"episodes": list(drawn)})
    return pa.Table.from_pylist(rows, _SCHEMA)

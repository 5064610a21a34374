"""The episodes of a dataset, from its training items alone."""

from collections.abc import Iterator
from dataclasses import asdict
from pathlib import Path
from typing import NamedTuple

import pyarrow as pa
import pyarrow.parquet as pq
import xxhash

from primprep.engine.gc_tuning import rare_collections
from primprep.engine.runner import Engine
from primprep.engine.stage import Stage
from primprep.language.synonyms import Synonyms
from primprep.splits.episodes import DEFAULT_SHOTS, EpisodeSource, Target
from primschema._shared.console import warn
from primschema.hashing import digest
from primschema.manifest import EpisodesRecord, Manifest
from primschema.tables import EPISODES
from primschema.writer import seal

_FILE = "episodes/episodes-00000.parquet"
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


def add_episodes(
    folder: Path, manifest: Manifest, options: EpisodeOptions, engine: Engine
) -> Manifest:
    """Write episodes into a dataset that is being built and has none, and list them."""
    indexes = [folder / shard.index for shard in manifest.splits["train"].shards]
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

    episodes = result["episodes"]
    if not episodes:
        warn("The training split is too small for any episode, so the dataset has none.")
        return manifest
    shots = len(episodes[0]["query"])
    if options.shots is None and shots < DEFAULT_SHOTS:
        warn(f"The training split is too small for {DEFAULT_SHOTS} shots; episodes have {shots}.")
    (folder / _FILE).parent.mkdir()
    pq.write_table(pa.Table.from_pylist(episodes, EPISODES), folder / _FILE, compression="zstd")
    record = EpisodesRecord(shots=shots, count=len(episodes), seed=options.seed, files=[_FILE])
    files = manifest.files | {_FILE: seal(folder / _FILE)}
    return manifest.model_copy(update={"episodes": record, "files": files})


def _columns(indexes: list[Path], *names: str) -> Iterator[list[list[str]]]:
    """A shard at a time, as all the items' words at once would take a gigabyte."""
    for index in indexes:
        with pq.ParquetFile(index) as file:
            table = file.read(names, use_threads=False)
        yield [table[name].to_pylist() for name in names]


def _digest_items(indexes: list[Path]) -> str:
    """Of all that episodes depend on, and so of neither features nor the size of a shard."""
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

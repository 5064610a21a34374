"""The episodes of a dataset, from its training items alone."""

from dataclasses import asdict
from pathlib import Path
from typing import NamedTuple

import pyarrow as pa
import pyarrow.parquet as pq

from primprep.engine.runner import Engine
from primprep.engine.stage import Stage
from primprep.language.synonyms import Synonyms
from primprep.stages.episode_drawing import DEFAULT_SHOTS, EpisodeSource, Target
from primschema.hashing import checksum, digest
from primschema.manifest import EpisodesRecord, Manifest
from primschema.support.console import warn
from primschema.tables import EPISODES
from primschema.writer import seal

_FILE = "episodes/episodes-00000.parquet"
_COLUMNS = ["item_id", "media_id", *Target._fields]
_SCHEMA = pa.schema([("episodes", pa.list_(pa.struct(EPISODES)))])


class EpisodeOptions(NamedTuple):
    synonyms: Synonyms
    shots: int | None
    how_many: int
    seed: int


class _Request(NamedTuple):
    items: pa.Table
    items_digest: str
    options: EpisodeOptions


def add_episodes(
    folder: Path, manifest: Manifest, options: EpisodeOptions, engine: Engine
) -> Manifest:
    """Write episodes into a dataset that is being built and has none, and list them."""
    indexes = (folder / shard.index for shard in manifest.splits["train"].shards)
    items = pa.concat_tables(pq.read_table(index, columns=_COLUMNS) for index in indexes)
    columns = [checksum("\0".join(column.to_pylist()).encode()) for column in items.columns]
    request = _Request(items, digest(columns), options)
    stage = Stage(name="episodes", version=1, compute=_draw, identify=_identify, partition_size=1)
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


def _identify(request: _Request) -> str:
    _, *numbers = request.options
    return digest([request.items_digest, asdict(request.options.synonyms), numbers])


def _draw(requests: list[_Request], _: None) -> pa.Table:
    rows = []
    for items, _digest, (synonyms, asked, how_many, seed) in requests:
        item_ids, media_ids, *pairs = (column.to_pylist() for column in items.columns)
        source = EpisodeSource(zip(media_ids, map(Target, *pairs), strict=True), synonyms)
        shots = source.choose_shots(asked)
        drawn = source.episodes(item_ids, shots, how_many, seed) if shots else ()
        rows.append({"episodes": list(drawn)})
    return pa.Table.from_pylist(rows, _SCHEMA)

"""Add episodes to a composition dataset."""

from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq

from primprep.engine.runner import Engine
from primprep.splits.episodes import DEFAULT_SHOTS
from primprep.stages.episodes import EpisodeOptions, draw_episodes
from primschema._shared.console import warn
from primschema.manifest import EpisodesRecord, Manifest
from primschema.tables import EPISODES
from primschema.writer import seal

_FILE = "episodes/episodes-00000.parquet"


def add_episodes(
    folder: Path, manifest: Manifest, options: EpisodeOptions, engine: Engine
) -> Manifest:
    """Write episodes into a dataset that is being built, and return its updated manifest."""
    indexes = [folder / shard.index for shard in manifest.splits["train"].shards]
    episodes = draw_episodes(indexes, options, engine)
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

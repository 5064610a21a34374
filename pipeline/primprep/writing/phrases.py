"""Store CLIP's embeddings of likely phrases, so that a trainer needs no CLIP to score one.

The phrases are chosen by how common each word is in train, and never by the held-out pairs.
"""

import heapq
from collections import Counter
from collections.abc import Iterable
from itertools import islice
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from primprep.engine.arrays import MatrixReader, unit_rows
from primprep.engine.runner import Engine
from primprep.stages.text_embeddings import text_stage
from primprep.vision.clip import ClipBackend
from primprep.writing.feature_rows import FeatureRows
from primschema.manifest import PHRASES_NAME, Manifest
from primschema.tables import PHRASES
from primschema.writer import seal

_MOST_PHRASES = 5000


def add_phrases(
    folder: Path,
    manifest: Manifest,
    training_images: Iterable[FeatureRows],
    model: ClipBackend,
    engine: Engine,
) -> Manifest:
    """Write phrases into a dataset that is being built, and return its updated manifest."""
    indexes = [folder / shard.index for shard in manifest.splits["train"].shards]
    pairs = likeliest_pairs(*_count_words(indexes), _MOST_PHRASES)
    phrases = [" ".join(pair) for pair in pairs]
    embedded, read = engine.run(text_stage("phrase-embeddings", model), phrases), MatrixReader()
    embeddings = np.concatenate([read(embedded.address(each)) for each in phrases], dtype="float16")

    total, count = np.zeros(embeddings.shape[1]), 0
    for image in training_images:
        total, count = total + unit_rows(image.read(read)[:1])[0], count + 1
    ends = np.arange(len(pairs) + 1) * embeddings.shape[1]
    columns = [
        *map(list, zip(*pairs, strict=True)),
        pa.ListArray.from_arrays(ends, embeddings.ravel()),
        (embeddings @ (total / count)).astype(np.float32),
    ]
    pq.write_table(pa.table(columns, PHRASES), folder / PHRASES_NAME, compression="zstd")
    files = manifest.files | {PHRASES_NAME: seal(folder / PHRASES_NAME)}
    return manifest.model_copy(update={"files": files})


def likeliest_pairs(
    modifiers: Counter[str], nouns: Counter[str], count: int
) -> list[tuple[str, str]]:
    """The pairs with the greatest product of their words' counts, in alphabetical order."""
    by_count = sorted(nouns, key=lambda noun: (-nouns[noun], noun))

    def ranked(modifier: str) -> Iterable[tuple[int, str, str]]:
        return ((-modifiers[modifier] * nouns[noun], modifier, noun) for noun in by_count)

    return sorted(each[1:] for each in islice(heapq.merge(*map(ranked, modifiers)), count))


def _count_words(indexes: list[Path]) -> tuple[Counter[str], Counter[str]]:
    """How often each word, as written but in lower case, is an item's modifier, and its noun."""
    counts = {"modifier_index": Counter[str](), "noun_index": Counter[str]()}
    for index in indexes:
        items = pq.read_table(index, columns=["words", *counts])
        words = items["words"].combine_chunks()
        for column, tally in counts.items():
            places = pc.add(words.offsets[:-1], items[column])
            tally.update(pc.utf8_lower(words.values.take(places)).to_pylist())
    return counts["modifier_index"], counts["noun_index"]

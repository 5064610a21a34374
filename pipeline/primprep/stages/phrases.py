"""Embed each distinct key word or query once, however many images or videos it is asked of."""

from collections.abc import Mapping

import pyarrow as pa

from primprep.backend import Backend
from primprep.engine.arrays import matrix_columns
from primprep.engine.results import Address
from primprep.engine.runner import Engine
from primprep.engine.stage import Stage
from primprep.scoring.protocols import DualEncoder
from primprep.scoring.similarities import Cosines, Similarities


def cosines(
    pictures: Mapping[str, Address],
    phrases: Mapping[str, list[str]],
    encoder: Backend[DualEncoder],
    engine: Engine,
) -> dict[str, Similarities]:
    """`pictures` holds the embedded crops or frames. Both mappings are by media id."""
    distinct = sorted({phrase for its_phrases in phrases.values() for phrase in its_phrases})
    embedded = engine.run(Stage("text-embeddings", 1, _embed, str, 512, encoder), distinct)
    return {
        media_id: Cosines(pictures[media_id], {p: embedded.address(p) for p in its_phrases})
        for media_id, its_phrases in phrases.items()
    }


def _embed(phrases: list[str], encoder: DualEncoder) -> pa.Table:
    return pa.table(matrix_columns(list(encoder.embed_texts(phrases)[:, None])))

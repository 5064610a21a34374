"""Embed each distinct key word or query once, however many images or videos it is asked of."""

from collections.abc import Mapping
from dataclasses import replace

import numpy as np
import pyarrow as pa

from primprep.engine.arrays import MatrixReader, matrix_columns
from primprep.engine.backend import Backend
from primprep.engine.results import Address
from primprep.engine.runner import Engine
from primprep.engine.stage import Stage
from primprep.scoring.effects.calibration import REFERENCE_WORDS
from primprep.scoring.effects.similarities import Cosines
from primprep.vision.regions import DualEncoder


def cosines(
    pictures: Mapping[str, Address],
    phrases: Mapping[str, list[str]],
    encoder: Backend[DualEncoder],
    engine: Engine,
) -> dict[str, Cosines]:
    """`pictures` holds the embedded crops or frames. Both mappings are by media id."""
    distinct = sorted({phrase for its_phrases in phrases.values() for phrase in its_phrases})
    embedded = engine.run(text_stage("text-embeddings", encoder), distinct)
    return {
        media_id: Cosines(pictures[media_id], {p: embedded.address(p) for p in its_phrases})
        for media_id, its_phrases in phrases.items()
    }


def with_calibration(
    similarities: Mapping[str, Cosines], encoder: Backend[DualEncoder], engine: Engine
) -> dict[str, Cosines]:
    embedded = engine.run(text_stage("reference-words", encoder), REFERENCE_WORDS)
    reference = np.concatenate(list(map(MatrixReader(), map(embedded.address, REFERENCE_WORDS))))
    return {key: replace(each, reference=reference) for key, each in similarities.items()}


def text_stage(name: str, encoder: Backend[DualEncoder]) -> Stage[str]:
    return Stage(name, 1, _embed, str, 512, encoder)


def _embed(phrases: list[str], encoder: DualEncoder) -> pa.Table:
    return pa.table(matrix_columns(list(encoder.embed_texts(phrases)[:, None])))

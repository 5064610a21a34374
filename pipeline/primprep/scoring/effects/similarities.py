"""The last step of each scorer: a similarity for each region or clip of an item.

No model runs here. One `Similarities` object is made for each image or video, and the worker that
writes its shard calls it.
"""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import NamedTuple, Protocol

import numpy as np
from numpy.typing import NDArray

from primprep.engine.arrays import MatrixReader, unit_rows
from primprep.engine.results import Address
from primprep.scoring.effects.calibration import calibrated
from primschema.counters import item_keys, random_bits
from primschema.hashing import draw

Scores = NDArray[np.float32]

# The other words that CLEVR's questions use for its attributes.
_CLEVR_WORDS = {
    "ball": "sphere",
    "block": "cube",
    "big": "large",
    "tiny": "small",
    "metallic": "metal",
    "shiny": "metal",
    "matte": "rubber",
}


class Query(NamedTuple):
    item_id: str
    phrases: list[str]
    """A question's key words, or a video's whole query. Never empty."""
    moment_clips: list[int]


class Similarities(Protocol):
    def of(self, query: Query, read: MatrixReader) -> Scores: ...


@dataclass(frozen=True)
class Cosines:
    """The greatest cosine of each picture's embedding with a phrase's, or its calibrated form."""

    pictures: Address
    phrases: Mapping[str, Address]
    rows: list[int] | None = None
    """The rows of `pictures` to score, if some imported boxes were dropped."""
    reference: NDArray[np.float32] | None = None
    """The embeddings of the reference words, to calibrate against."""

    def of(self, query: Query, read: MatrixReader) -> Scores:
        pictures = unit_rows(read(self.pictures)[self.rows or slice(None)])
        phrases = np.concatenate([read(self.phrases[phrase]) for phrase in query.phrases])
        if self.reference is not None:
            return calibrated(pictures, phrases, self.reference)
        scores: Scores = (pictures @ phrases.T).max(axis=1)
        return scores


@dataclass(frozen=True)
class PairScores:
    """The greatest of a pair scorer's scores, which have a column for each of `phrases`."""

    scores: Address
    phrases: list[str]

    def of(self, query: Query, read: MatrixReader) -> Scores:
        matrix = read(self.scores)
        scores: Scores = matrix[:, list(map(self.phrases.index, query.phrases))].max(axis=1)
        return scores


@dataclass(frozen=True)
class LabelMatches:
    """An oracle: how many words of the best-matching phrase are among a region's labels."""

    names: list[tuple[str, ...]]

    def of(self, query: Query, read: MatrixReader) -> Scores:
        phrases = [[_readings(word) for word in phrase.split()] for phrase in query.phrases]
        regions = [set(" ".join(names).lower().split()) for names in self.names]
        matches = [
            max(sum(bool(readings & region) for readings in phrase) for phrase in phrases)
            for region in regions
        ]
        return np.array(matches, np.float32)


def _readings(word: str) -> set[str]:
    forms = {word, word.removesuffix("s"), word.removesuffix("es")}
    return forms | {_CLEVR_WORDS[form] for form in forms if form in _CLEVR_WORDS}


@dataclass(frozen=True)
class MomentCosines:
    """Each clip's cosine with the mean feature of the ground-truth moment."""

    features: Address

    def of(self, query: Query, read: MatrixReader) -> Scores:
        clips = read(self.features).astype(np.float64)
        moment = clips[query.moment_clips].mean(axis=0)
        lengths = np.linalg.norm(clips, axis=1) * np.linalg.norm(moment)
        cosines = np.divide(clips @ moment, lengths, out=np.zeros(len(clips)), where=lengths > 0)
        scores: Scores = cosines.astype(np.float32)
        return scores


@dataclass(frozen=True)
class RandomScores:
    """A control for experiments: scores drawn uniformly between 0 and 1."""

    seed: int
    count: int

    def of(self, query: Query, read: MatrixReader) -> Scores:
        bits = random_bits(item_keys([query.item_id]), draw(self.seed, "scores"), self.count)
        return np.asarray((bits[0] >> np.uint64(40)) / 2**24, np.float32)

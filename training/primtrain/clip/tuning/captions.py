"""The training captions, and which caption and negatives each image gets in an epoch."""

import math
from collections import Counter, defaultdict
from collections.abc import Mapping
from typing import NamedTuple

from primschema import Dataset
from primschema.hashing import digest, draw
from primschema.negatives import read_negatives


class Caption(NamedTuple):
    text: str
    negatives: dict[str, list[str]]
    """By their kind."""


class TrainingCaptions:
    """Every caption of every training image, whether or not it has a pair or a negative.

    Args:
        dataset: The dataset.
        layer: The layer of negatives. With None, no caption has any.
    """

    def __init__(self, dataset: Dataset, layer: str | None) -> None:
        negatives: dict[tuple[str, str], dict[str, list[str]]] = defaultdict(dict)
        for row in read_negatives(dataset, "train", layer).to_pylist() if layer else ():
            own = negatives[row["media_id"], row["text_id"]]
            for negative in row["negatives"]:
                own.setdefault(negative["kind"], []).append(negative["text"])
        media = dataset.media("train").sort_by("media_id").to_pylist()
        self._captions = {
            image["media_id"]: [
                Caption(text["text"], negatives[image["media_id"], text["text_id"]])
                for text in image["texts"]
            ]
            for image in media
        }
        self.media_ids = list(self._captions)
        self.all = [caption for own in self._captions.values() for caption in own]
        self.digest = digest(self._captions)
        self._captions_with = Counter(kind for caption in self.all for kind in caption.negatives)

    def caption(self, media_id: str, seed: int, epoch: int) -> Caption:
        """An image's captions take turns, so that none is repeated before all have been seen."""
        own = self._captions[media_id]
        return own[(draw(seed, "caption", media_id) + epoch) % len(own)]

    def negatives(self, caption: Caption, count: int, seed: int, epoch: int) -> list[str]:
        """Up to `count` of a caption's negatives. No kind comes twice before all have come."""
        return draw_negatives(caption, count, self._captions_with, draw(seed, "negatives", epoch))


def draw_negatives(
    caption: Caption, count: int, captions_with: Mapping[str, int], seed: int
) -> list[str]:
    """A kind that half as many captions allow is twice as likely, so that swaps are not drowned."""

    def lot(name: str) -> float:
        """Exponential, so the least of several comes with odds inverse to their scales."""
        return -math.log((draw(seed, caption.text, name) + 1) / 2**64)

    ranked = [
        (turn, lot(kind) * captions_with[kind], text)
        for kind, texts in caption.negatives.items()
        for turn, text in enumerate(sorted(texts, key=lot))
    ]
    return [text for *_, text in sorted(ranked)[:count]]

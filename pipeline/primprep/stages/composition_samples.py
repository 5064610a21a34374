"""The samples of a composition dataset. An item is one pair of one caption."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from primprep.engine.arrays import MatrixReader
from primprep.engine.results import Address, Results, read_rows
from primprep.language.rules import Pair
from primprep.sources.corpus import Text
from primprep.stages.boxes import box_rows
from primprep.stages.parse import WORD_COLUMNS
from primprep.stages.splits import ParsedImage, Splits
from primschema.hashing import item_id
from primschema.writer import Sample


class _Item(NamedTuple):
    pair: Pair
    novelty: str
    heldout_pairs: list[str]


class _Caption(NamedTuple):
    text: Text
    words: Address
    items: list[_Item]


class _Image(NamedTuple):
    media_id: str
    size: tuple[int, int] | None
    boxes: NDArray[np.float32]
    features: Address | None
    captions: list[_Caption]


class CompositionShard:
    def __init__(
        self,
        images: Sequence[ParsedImage],
        splits: Splits,
        parsed: Results[str],
        features: Mapping[str, Address],
    ) -> None:
        def plan(text: Text, pairs: list[Pair]) -> _Caption:
            items = [
                _Item(pair, splits.novelty(pair), splits.holdout.match(pair)) for pair in pairs
            ]
            return _Caption(text, parsed.address(text.text), items)

        self._images = [
            _Image(
                media.id,
                media.size,
                box_rows(media, whole_image=True),
                features.get(media.id),
                [plan(caption.text, caption.pairs) for caption in captions],
            )
            for media, captions in images
        ]

    def samples(self) -> Iterator[Sample]:
        addresses = (caption.words for image in self._images for caption in image.captions)
        all_words = read_rows(addresses, *WORD_COLUMNS)
        read = MatrixReader()
        for image in self._images:
            width, height = image.size or (None, None)
            items = [
                item_columns(image.media_id, caption.text, words, pair)
                | words
                | {"width": width, "height": height, "novelty": novelty, "heldout_pairs": heldout}
                for caption, words in zip(image.captions, all_words, strict=False)
                for pair, novelty, heldout in caption.items
            ]
            features = read(image.features) if image.features else None
            yield Sample(image.media_id, items, image.boxes, features)


def item_columns(media_id: str, text: Text, words: Mapping[str, Any], pair: Pair) -> dict[str, Any]:
    """What a dataset and `primprep pairs` both say of an item. `words` holds the words' spans."""
    spans = [
        (words["char_starts"][index], words["char_ends"][index])
        for index in (pair.modifier_index, pair.noun_index)
    ]
    return {
        "item_id": item_id(media_id, text.id, *spans),
        "media_id": media_id,
        "text_id": text.id,
        "text": text.text,
        "modifier": pair.modifier,
        "noun": pair.noun,
        "kind": pair.kind,
        "modifier_index": pair.modifier_index,
        "noun_index": pair.noun_index,
    }

"""An item is one pair of one caption."""

from collections.abc import Mapping
from typing import Any

from primprep.language.rules import Pair
from primprep.sources.corpus import Text
from primschema.hashing import item_id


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

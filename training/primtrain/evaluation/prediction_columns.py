"""The columns of a file of predictions, and the items that its ids name."""

import re
from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping, Sequence
from typing import Any

import pyarrow as pa

from primschema._shared.table_files import Columns

IDS = ("item_id", "media_id", "text_id")
DIGEST = "items_digest"
BOOKKEEPING = (*IDS, "split", DIGEST)

_WHOLE_NUMBER = re.compile(r"([0-9]{1,15})\.0+")


def columns_with(
    fields: Mapping[str, Sequence[str]],
    *,
    text_ids: Sequence[str] = (),
    media_ids: Sequence[str] = (),
    lists: Collection[str] = (),
    numbers: Collection[str] = (),
) -> Columns:
    """A task's columns: the titles of its `fields`, and those that its corpora give their ids."""
    ids = {"text_id": (*text_ids, "text_id"), "media_id": (*media_ids, "media_id")}
    titles = {name: (name,) for name in BOOKKEEPING} | ids | dict(fields)
    required = [["item_id", "text_id"], *([list(fields)] if fields else [])]
    return Columns(titles, required, lists, numbers)


class ItemFinder:
    """Finds the item that a prediction names, by its `item_id` or by the source's own ids."""

    def __init__(self, groups: Iterable[pa.Table]) -> None:
        self._items: set[str] = set()
        self._by_text: defaultdict[str, dict[str, str]] = defaultdict(dict)
        for table in groups:
            for item, media, text in zip(*(table[name].to_pylist() for name in IDS), strict=True):
                self._items.add(item)
                self._by_text[text][item] = media

    def find(self, row: Mapping[str, Any]) -> str:
        """The `item_id`. Raises KeyError for an unknown id, and ValueError for an unclear one."""
        if (item := _as_id(row.get("item_id"), self._items)) is not None:
            if item not in self._items:
                raise KeyError(item)
            return item
        if (text := _as_id(row.get("text_id"), self._by_text)) is None:
            raise ValueError("a prediction is a record with an `item_id`, or its text's own id")
        if text not in self._by_text:
            raise KeyError(text)
        places = self._by_text[text]
        media = _as_id(row.get("media_id"), places.values())
        items = [item for item, its_media in places.items() if media in (None, its_media)]
        if not items:
            raise ValueError(
                f"it has text {text!r:.50} on {media!r:.50}, but the dataset has it on "
                f"{min(places.values())!r:.50}"
            )
        if len(items) > 1:
            raise ValueError(
                f"{len(items):,} items have the text id {text!r:.50}. Give each prediction's "
                f"`{'media_id' if media is None else 'item_id'}` too"
            )
        return items[0]


def _as_id(value: object, known: Collection[str]) -> str | None:
    """42, 42.0 and "42" are one id, as tables turn each into the others."""
    if isinstance(value, bool) or not isinstance(value, str | int | float):
        return None
    text = str(value).strip()
    whole = text not in known and _WHOLE_NUMBER.fullmatch(text)
    return whole[1] if whole else text or None

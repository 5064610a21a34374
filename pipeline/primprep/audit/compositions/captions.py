"""The captions of some splits, and the wording of what a check finds in them."""

from collections.abc import Iterator
from typing import NamedTuple

import pyarrow as pa
import pyarrow.compute as pc

from primprep.audit.contents import Contents, first_rows
from primschema._shared.text import counted


class Caption(NamedTuple):
    split: str
    media_id: str
    text_id: str
    text: str


Found = dict[Caption, set[str]]
"""The names of the pairs that were found in each caption."""


def caption_table(contents: Contents, splits: list[str]) -> pa.Table:
    """Each caption once: the fields of `Caption`, and `lemmas` if it has an item."""
    tables = []
    for split in splits:
        table = contents.splits[split].select([*Caption._fields[1:], "lemmas"])
        # Items come first, so a caption that has one keeps its stored lemmas.
        table = pa.concat_tables([table, _all_captions(contents, split)], promote_options="default")
        table = table.take(first_rows(table, *Caption._fields[1:]))
        tables.append(table.add_column(0, "split", pa.repeat(split, len(table))))
    return pa.concat_tables(tables)


def _all_captions(contents: Contents, split: str) -> pa.Table:
    """The captions of `Dataset.media`, which has those with no pair too. Exports read them."""
    media = contents.media_table(split, "media_id", "texts")
    texts = media["texts"].combine_chunks()
    captions = pa.Table.from_struct_array(texts.flatten())
    return captions.add_column(0, "media_id", media["media_id"].take(pc.list_parent_indices(texts)))


def extent(found: Found) -> str:
    images = {caption.media_id for caption in found}
    return f"{counted(len(found), 'caption')} of {counted(len(images), 'image')}"


def examples(found: Found) -> Iterator[str]:
    for (split, media_id, text_id, text), names in found.items():
        yield f"{', '.join(sorted(names))} in {split} {media_id}/{text_id}: {text}"

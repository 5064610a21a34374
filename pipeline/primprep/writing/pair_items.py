"""What a dataset and `primprep pairs` both say of an item, which is one pair of one caption."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from primschema.hashing import item_id
from primschema.tables import IDENTITY_FIELDS, PAIR_FIELDS

PARSE_COLUMNS = ("char_starts", "char_ends", "pairs")
_CAPTION = pa.struct([field for field in IDENTITY_FIELDS if field.name != "item_id"])


class PairItems(NamedTuple):
    table: pa.Table
    """The columns of `IDENTITY_FIELDS` and `PAIR_FIELDS`."""
    captions: NDArray[np.int64]
    """Which caption each item is of."""


def pair_items(captions: Sequence[tuple[str, str, str]], parses: pa.Table) -> PairItems:
    """A caption is a media id, a text id and a text. `parses` has its `PARSE_COLUMNS`."""
    starts, ends, lists = (parses[name].combine_chunks() for name in PARSE_COLUMNS)
    found = pa.Table.from_struct_array(lists.flatten())
    pairs = found.filter(found["nominal"]).select([field.name for field in PAIR_FIELDS])
    rows = lists.value_parent_indices().filter(found["nominal"].combine_chunks()).to_numpy()
    places = pa.Table.from_struct_array(pa.array(captions, _CAPTION).take(rows))

    def spans(index: str) -> Iterator[tuple[int, int]]:
        words = starts.offsets.to_numpy()[rows] + pairs[index].to_numpy()
        first, last = (each.values.to_numpy()[words].tolist() for each in (starts, ends))
        return zip(first, last, strict=True)

    ids = places["media_id"].to_pylist(), places["text_id"].to_pylist()
    item_ids = list(map(item_id, *ids, spans("modifier_index"), spans("noun_index")))
    columns = [item_ids, *places.columns, *pairs.columns]
    return PairItems(pa.table(columns, schema=pa.schema([*IDENTITY_FIELDS, *PAIR_FIELDS])), rows)

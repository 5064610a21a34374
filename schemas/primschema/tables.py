"""The Arrow schemas of format 1. docs/format.md describes each column."""

import pyarrow as pa

_STRINGS = pa.list_(pa.string())
_INTEGERS = pa.list_(pa.int32())

WORD_FIELDS = [
    pa.field("words", _STRINGS),
    pa.field("lemmas", _STRINGS),
    pa.field("upos", _STRINGS),
    pa.field("xpos", _STRINGS),
    pa.field("char_starts", _INTEGERS),
    pa.field("char_ends", _INTEGERS),
]

_IDENTITY_FIELDS = [
    pa.field("item_id", pa.string()),
    pa.field("media_id", pa.string()),
    pa.field("text_id", pa.string()),
    pa.field("text", pa.string()),
]

PAIR_FIELDS = [
    pa.field("modifier", pa.string()),
    pa.field("noun", pa.string()),
    pa.field("kind", pa.string()),
    pa.field("modifier_index", pa.int32()),
    pa.field("noun_index", pa.int32()),
]

# Where an item's arrays lie in its tar. An offset is that of a whole .npy member.
LOCATION_FIELDS = [
    pa.field("shard", pa.string()),
    pa.field("sample_key", pa.string()),
    pa.field("row_count", pa.int32()),
    pa.field("features_offset", pa.int64()),
    pa.field("features_size", pa.int64()),
    pa.field("features_xxh3", pa.string()),
    pa.field("boxes_offset", pa.int64()),
    pa.field("boxes_size", pa.int64()),
    pa.field("boxes_xxh3", pa.string()),
]

COMPOSITION_ITEMS = pa.schema(
    [
        *_IDENTITY_FIELDS,
        *WORD_FIELDS,
        pa.field("width", pa.int32()),
        pa.field("height", pa.int32()),
        *PAIR_FIELDS,
        pa.field("novelty", pa.string()),
        pa.field("heldout_pairs", _STRINGS),
        *LOCATION_FIELDS,
    ]
)

ITEMS_BY_TASK = {"compositions": COMPOSITION_ITEMS}

PAIRS = pa.schema([*_IDENTITY_FIELDS, pa.field("split", pa.string()), *PAIR_FIELDS])

EPISODES = pa.schema(
    [
        *(pa.field(name, pa.string()) for name in ("modifier", "noun", "kind")),
        *(pa.field(name, _STRINGS) for name in ("support_modifier", "support_noun", "query")),
    ]
)

REJECTS = pa.schema(
    [pa.field(name, pa.string()) for name in ("record_id", "kind", "action", "reason")]
)

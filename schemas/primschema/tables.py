"""The Arrow schemas of format 1. docs/reference/format.md describes each column."""

from collections.abc import Mapping
from typing import Any

import pyarrow as pa

Item = Mapping[str, Any]
"""One row of a split's items."""

_STRINGS = pa.list_(pa.string())
_INTEGERS = pa.list_(pa.int32())
_FLOATS = pa.list_(pa.float32())

WORD_FIELDS = [
    pa.field("words", _STRINGS),
    pa.field("lemmas", _STRINGS),
    pa.field("upos", _STRINGS),
    pa.field("xpos", _STRINGS),
    pa.field("char_starts", _INTEGERS),
    pa.field("char_ends", _INTEGERS),
]

IDENTITY_FIELDS = [
    pa.field("item_id", pa.string()),
    pa.field("media_id", pa.string()),
    pa.field("text_id", pa.string()),
    pa.field("text", pa.string()),
]

_SIZE_FIELDS = [pa.field("width", pa.int32()), pa.field("height", pa.int32())]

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

COMPOSITION_FIELDS = [
    *_SIZE_FIELDS,
    *PAIR_FIELDS,
    pa.field("novelty", pa.string()),
    pa.field("heldout_pairs", _STRINGS),
]

_MASKED = ("equivariant_words", "equivariant_visual", "invariant_words", "invariant_visual")
_EPOCH_OF_MASKS = pa.struct([*((name, _INTEGERS) for name in _MASKED), ("u", pa.float32())])

_EFFECT_FIELDS = [
    pa.field("word_effects", _FLOATS),
    pa.field("visual_effects", _FLOATS),
    pa.field("visual_similarity", _FLOATS),
    *(pa.field(name, _INTEGERS) for name in ("word_high", "word_low", "visual_high", "visual_low")),
    pa.field("masks", pa.list_(_EPOCH_OF_MASKS)),
]

VQA_FIELDS = [
    *_SIZE_FIELDS,
    pa.field("answers", _STRINGS),
    pa.field("family", pa.string()),
    pa.field("key_words", _STRINGS),
    *_EFFECT_FIELDS,
]

TVG_FIELDS = [
    *(pa.field(name, pa.float64()) for name in ("duration", "start", "end")),
    pa.field("true_moments", pa.list_(pa.list_(pa.float64()))),
    pa.field("clip_starts", _FLOATS),
    pa.field("clip_ends", _FLOATS),
    pa.field("moment_clips", _INTEGERS),
    *_EFFECT_FIELDS,
]

CHOICE_FIELDS = [
    pa.field("choices", _STRINGS),
    pa.field("true_choice", pa.int32()),
    pa.field("kind", pa.string()),
]

# Datasets from earlier releases lack these.
OPTIONAL_COLUMNS = frozenset({"visual_similarity", "true_moments"})

PAIRS = pa.schema([*IDENTITY_FIELDS, pa.field("split", pa.string()), *PAIR_FIELDS])

EPISODES = pa.schema(
    [
        *(pa.field(name, pa.string()) for name in ("modifier", "noun", "kind")),
        *(pa.field(name, _STRINGS) for name in ("support_modifier", "support_noun", "query")),
    ]
)

PHRASES = pa.schema(
    [
        *(pa.field(name, pa.string()) for name in ("modifier", "noun")),
        pa.field("embedding", pa.list_(pa.float16())),
        pa.field("mean_cosine", pa.float32()),
    ]
)

REJECTS = pa.schema(
    [pa.field(name, pa.string()) for name in ("record_id", "kind", "action", "reason")]
)

_TEXT = pa.struct([("text_id", pa.string()), ("text", pa.string())])

# A row for each image or video of a split. `file_xxh3` is null if the build did not open the file.
MEDIA = pa.schema(
    [
        *(pa.field(name, pa.string()) for name in ("media_id", "file", "file_xxh3")),
        pa.field("texts", pa.list_(_TEXT)),
    ]
)

_MEMBER = pa.struct(
    [("name", pa.string()), ("offset", pa.int64()), ("size", pa.int64()), ("xxh3", pa.string())]
)

# The index of a layer's tar: a row for each sample. `missing` is the reason, if it has no data.
LAYER_SAMPLES = pa.schema(
    [
        *(pa.field(name, pa.string()) for name in ("tar", "sample_key", "media_id")),
        pa.field("members", pa.list_(_MEMBER)),
        *(pa.field(name, pa.string()) for name in ("missing", "repaired")),
    ]
)

_CHANGE = pa.struct([(name, pa.int32()) for name in ("start", "end", "true_start", "true_end")])
NEGATIVE = pa.struct(
    [
        ("text", pa.string()),
        ("kind", pa.string()),
        ("changes", pa.list_(_CHANGE)),
        ("evaluation", pa.bool_()),
        ("novelty", pa.string()),
    ]
)

# A layer of negatives: a row for each text, whether or not it gave an item.
NEGATIVES = pa.schema(
    [
        *(pa.field(name, pa.string()) for name in ("media_id", "text_id", "text")),
        pa.field("negatives", pa.list_(NEGATIVE)),
    ]
)


def true_moments(item: Item) -> list[list[float]]:
    """Each [start, end] that a query describes. An older dataset has only `start` and `end`."""
    return item.get("true_moments") or [[item["start"], item["end"]]]

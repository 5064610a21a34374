"""Read the moments of a file of predictions, and notice when they are not in seconds."""

import json
import math
from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np
import pyarrow as pa

from primtrain.evaluation.prediction_columns import columns_with

COLUMNS = columns_with(
    {"moments": ("moments", "pred_relevant_windows"), "start": ("start",), "end": ("end",)},
    text_ids=("qid", "query_id"),
    media_ids=("vid", "video_id"),
    numbers=("start", "end"),
)

_DOUBTFUL_SHARE = 0.2
# A model that regresses fractions can overshoot 1 a little.
_GREATEST_FRACTION = 1.25
# As multiples of the video's duration. No frame rate reaches the second.
_FAR_TOO_LATE, _ONLY_MILLISECONDS = 1.5, 120


def read_moments(row: Mapping[str, Any]) -> dict[str, Any]:
    """A row's `moments`, and its `scores` if each moment has a third number, or else None."""
    try:
        given = _parse(row.get("moments")) or [[row.get("start"), row.get("end")]]
        entries = list(map(_numbers, given))
        if (lengths := set(map(len, entries))) not in ({2}, {3}):
            raise ValueError
    except (TypeError, ValueError, OverflowError, RecursionError):
        raise ValueError(
            "it needs `start` and `end` in seconds, or `moments`: a list of such pairs, or of "
            "[start, end, score]"
        ) from None
    moments = [entry[:2] for entry in entries]
    if not all(math.isfinite(end - start) and start <= end for start, end in moments):
        raise ValueError("a moment is not finite, or ends before it starts")
    scores = [entry[2] for entry in entries] if lengths == {3} else None
    if any(map(math.isnan, scores or ())):
        raise ValueError("a moment's score is not a number")
    return {"moments": moments, "scores": scores}


def doubts(items: pa.Table, predictions: pa.Table) -> Iterator[str]:
    """What suggests that these predictions are not what the metrics take them for."""
    ends = np.array([moments[0][1] for moments in predictions["moments"].to_pylist()])
    lateness, count = ends / items["duration"].to_numpy(), len(items)
    early = (ends <= _GREATEST_FRACTION) & (items["end"].to_numpy() > 2 * _GREATEST_FRACTION)
    if early.mean() > _DOUBTFUL_SHARE:
        yield (
            f"{early.sum():,} of {count:,} top moments end in about the first second, so they "
            "look like fractions of the video. They are scored as seconds. If they are fractions, "
            "multiply each by its video's duration."
        )
    if (late := lateness > _FAR_TOO_LATE).mean() > _DOUBTFUL_SHARE:
        unit = "milliseconds" if lateness.max() > _ONLY_MILLISECONDS else "frames, clips or percent"
        yield (
            f"{late.sum():,} of {count:,} top moments end long after their video, so they look "
            f"like {unit}. They are scored as seconds. Convert them if they are not."
        )
    lists = filter(None, predictions["scores"].to_pylist())
    if unsorted := sum(scores != sorted(scores, reverse=True) for scores in lists):
        yield (
            f"{unsorted:,} of {count:,} lists of moments are not in the order of their scores. As "
            "in Moment-DETR's script, recall takes them as listed, and only mAP sorts them."
        )


def _parse(moments: Any) -> Any:
    """Parse a list that a CSV cell holds as text: JSON, or Python tuples as pandas writes them."""
    if not isinstance(moments, str):
        return moments
    return json.loads(moments.replace("(", "[").replace(")", "]").strip() or "[]")


def _numbers(entry: object) -> list[float]:
    if not isinstance(entry, list | tuple):  # The text "12" would be read as 1 and 2.
        raise TypeError
    return list(map(float, entry))

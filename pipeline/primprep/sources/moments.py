"""Clip moments to their video, and drop those that cover none of it."""

import math
from dataclasses import replace

from primprep.engine.ledger import Ledger
from primprep.sources.corpus import Media, Moment, Text


def fit_moments(media: Media, ledger: Ledger) -> Media:
    """The video with only its valid queries, which keep their ids. There may be none left.

    A query with several moments is kept for as long as one of them is valid.
    """
    duration = math.inf if media.duration is None else media.duration
    kept: list[Text] = []
    for text in media.texts:
        fits = [_fit(moment, duration) for moment in text.moments]
        moments = [moment for moment, _ in fits if moment]
        record_id, changes = f"{media.id}/{text.id}", "; ".join(why for _, why in fits if why)
        if not moments:
            ledger.drop("text", record_id, changes)
            continue
        kept.append(text._replace(label=moments[0], other_moments=tuple(moments[1:])))
        if len(moments) < len(fits):
            changes = f"kept {len(moments)} of {len(fits)} moments: {changes}"
        if changes:
            ledger.repair("text", record_id, changes)
    return replace(media, texts=kept)


def _fit(given: Moment, duration: float) -> tuple[Moment | None, str]:
    """What is left of a moment, and why it changed, if it did."""
    shown = f"{given.start} to {given.end} s"
    clipped = Moment(max(given.start, 0.0), min(given.end, duration))
    # Reversed times are not swapped: there is no telling which of the two is wrong.
    if given.end <= given.start:
        return None, f"its moment is {'empty' if given.end == given.start else 'reversed'}: {shown}"
    if clipped.end <= clipped.start:
        return None, f"its moment is outside the {duration} s video: {shown}"
    return clipped, "" if clipped == given else f"clipped to the {duration} s video from {shown}"

"""Check moments against their video: clip or drop them, and notice other units than seconds."""

import math
from dataclasses import replace

from primprep.engine.ledger import Ledger
from primprep.sources.corpus import Media, Moment, Text

OVERRUN = 1.5
"""Times in seconds also end after their video, but not by this factor."""
_MOSTLY_EARLY, _OFTEN_LATE = 0.9, 0.2


def doubt_of_units(videos: list[Media]) -> str | None:
    """A warning, if the moments of these videos do not seem to be in seconds."""
    ends = [
        (moment.end, video.duration)
        for video in videos
        if video.duration
        for text in video.texts
        for moment in text.moments
    ]
    early = sum(end <= max(1, duration / 1000) < duration / 2 for end, duration in ends)
    late = sum(end > OVERRUN * duration for end, duration in ends)
    if early > _MOSTLY_EARLY * len(ends):
        return (
            f"{early:,} of {len(ends):,} moments end at the very start of their video. They may be "
            "fractions of it, or its duration may be in milliseconds. Give both in seconds."
        )
    if late > _OFTEN_LATE * len(ends):
        return (
            f"{late:,} of {len(ends):,} moments end long after their video, so they look like "
            "milliseconds or frames. Give them in seconds, or for frames give each video's fps."
        )
    return None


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

"""Clip moments to their video, and drop those that cover none of it."""

import math
from dataclasses import replace

from primprep.engine.ledger import Ledger
from primprep.sources.corpus import Media, Moment, Text


def fit_moments(media: Media, ledger: Ledger) -> Media:
    """The video with only its valid queries, which keep their ids. There may be none left."""
    duration = math.inf if media.duration is None else media.duration
    kept: list[Text] = []
    for text in media.texts:
        given = text.label
        if not isinstance(given, Moment):
            raise TypeError(f"{media.id}/{text.id} has no moment to fit")
        record_id, shown = f"{media.id}/{text.id}", f"{given.start} to {given.end} s"
        clipped = Moment(max(given.start, 0.0), min(given.end, duration))
        # Reversed times are not swapped: there is no telling which of the two is wrong.
        if given.end <= given.start:
            shape = "empty" if given.end == given.start else "reversed"
            ledger.drop("text", record_id, f"its moment is {shape}: {shown}")
        elif clipped.end <= clipped.start:
            ledger.drop("text", record_id, f"its moment is outside the {duration} s video: {shown}")
        else:
            kept.append(text._replace(label=clipped))
            if clipped != given:
                ledger.repair("text", record_id, f"clipped to the {duration} s video from {shown}")
    return replace(media, texts=kept)

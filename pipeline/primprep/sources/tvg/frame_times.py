"""Tell whether a corpus's times count frames, and convert them to seconds."""

from collections.abc import Iterator, Mapping

from primprep.engine.ledger import Ledger
from primprep.sources.corpus import Media, Moment, Text, drop_media
from primprep.sources.moments import OVERRUN
from primschema._shared.console import say, warn


def counts_frames(videos: list[Media], like_tacos: bool) -> bool:
    """Whether the times of these videos, which all have an fps, count frames.

    They do in records `like_tacos`, which have a number of frames and no duration. Otherwise they
    do only if most videos are too short for seconds. One video cannot tell, since a moment in its
    first few frames would fit either way.
    """
    overrun = sum(map(_is_too_short_for_seconds, videos))
    if not like_tacos and 2 * overrun <= len(videos):
        return False
    if overrun:
        say("The source's times count frames. Each is divided by its video's fps.")
    else:
        warn(
            "The source has numbers of frames and no durations, so its times are read as frames, "
            "although they could be seconds. If they are, give each video a duration."
        )
    return True


def in_seconds(videos: list[Media], rates: Mapping[str, float], ledger: Ledger) -> Iterator[Media]:
    """`rates` has each video's frames a second, by its id. A video with none is dropped."""
    for video in videos:
        if rate := rates.get(video.id):
            video.texts = [_divided(text, rate) for text in video.texts]
            yield video
        else:
            drop_media(ledger, video, "the source's times count frames, but it has no positive fps")


def _divided(text: Text, rate: float) -> Text:
    first, *others = (Moment(start / rate, end / rate) for start, end in text.moments)
    return text._replace(label=first, other_moments=tuple(others))


def _is_too_short_for_seconds(video: Media) -> bool:
    end = max(moment.end for text in video.texts for moment in text.moments)
    return video.duration is not None and end > OVERRUN * video.duration

"""Tell whether a corpus's times count frames, and if so convert them to seconds."""

from collections.abc import Mapping

from primprep.sources.corpus import Media, Moment
from primschema._shared.console import say, warn

# Times in seconds also end after their video, but not by this factor.
_OVERRUN = 1.5


def convert_to_seconds(media: list[Media], rates: Mapping[str, float], by_layout: bool) -> None:
    """`rates` has each video's frames a second, by its id.

    `by_layout` says that the records are like TACoS's, with a number of frames and no duration.
    Otherwise the times count frames only if most videos are too short for seconds. One video cannot
    tell, since a moment in its first few frames would fit either way.
    """
    videos = [video for video in media if video.id in rates]
    overrun = sum(map(_is_too_short_for_seconds, videos))
    if not by_layout and 2 * overrun <= len(videos):
        return
    if overrun:
        say("The source's times count frames. Each is divided by its video's fps.")
    else:
        warn(
            "The source has numbers of frames and no durations, so its times are read as frames, "
            "although they could be seconds. If they are, give each video a duration."
        )
    for video in videos:
        for number, text in enumerate(video.texts):
            first, *others = (
                Moment(start / rates[video.id], end / rates[video.id])
                for start, end in text.moments
            )
            video.texts[number] = text._replace(label=first, other_moments=tuple(others))


def _is_too_short_for_seconds(video: Media) -> bool:
    end = max(moment.end for text in video.texts for moment in text.moments)
    return video.duration is not None and end > _OVERRUN * video.duration

"""Checking video files, and decoding the frames on display at given times. No torch is imported.

Times are in seconds since the file's first picture or sound, as a video player shows them.
"""

import heapq
import math
from collections import defaultdict, deque
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from itertools import pairwise
from pathlib import Path
from typing import Any, NamedTuple

import av
import numpy as np
from av.container import InputContainer
from av.stream import Disposition, Stream
from av.video.reformatter import VideoReformatter
from av.video.stream import VideoStream
from PIL import Image

from primprep.vision.h264 import REORDER_FRAMES, Plan, plan_decoding
from primprep.vision.images import MAX_PIXELS

# For cache keys. Raise it when the choice of frames or their pixels change.
DECODING_VERSION = 3

# The formats that FFmpeg may open. Playlists are left out, because they make it open other files.
CONTAINERS = ("mp4", "mov", "matroska", "webm", "avi", "flv", "mpeg", "mpegts", "ogg", "asf")

_ROUNDING_SECONDS = 1e-6  # So that 0.7 - 0.4 finds the frame that starts at 0.3.
_SLACK_SECONDS = 0.5  # Even intact files misstate their duration by a few frames.
_UNKNOWN_AVI_LENGTH = 1 << 30  # The length that FFmpeg writes when it cannot seek in its output.


class VideoFault(Exception):
    """A file is not a usable video. The message is a short reason, for the rejects table."""


class VideoFacts(NamedTuple):
    """The time at which the last frame ends, and the size of the frames as displayed."""

    duration: float
    width: int
    height: int


class Frame(NamedTuple):
    """A decoded frame that is not yet in RGB. A video's frames belong to one thread."""

    decoded: av.VideoFrame
    display: "_Display"

    @property
    def size(self) -> tuple[int, int]:
        return self.display.size

    def image(self, size: tuple[int, int] | None = None) -> Image.Image:
        """As a player shows it. FFmpeg scales it bilinearly to `size`, as it converts it."""
        return self.display.render(self.decoded, size or self.size)


def probe_video(path: Path | str) -> VideoFacts:
    """Read every packet and decode the first frame, or raise `VideoFault`."""
    with _opened(path) as (container, stream):
        display = _Display.of(_first_frame(container, stream), stream)
    with _opened(path) as (container, stream):
        duration = _measure(container, stream)
    return VideoFacts(duration, *display.size)


def decode_frames(path: Path | str, times: Sequence[float]) -> Iterator[Image.Image]:
    """The RGB frame on display at each of the ascending `times`.

    Times before the first frame give the first, and times after the last give the last.
    """
    return (frame.image() for frame in frames_at(path, times))


def frames_at(path: Path | str, times: Sequence[float]) -> Iterator[Frame]:
    """Like `decode_frames`, but leaves the conversion to the caller."""
    if not np.isfinite(times).all() or any(later < time for time, later in pairwise(times)):
        raise ValueError("times must be finite and in ascending order")
    with _opened(path) as (container, stream):
        shift = _origin(container) + _ROUNDING_SECONDS
        plan = None
        with suppress(av.FFmpegError):
            plan = plan_decoding(stream, _packets(container, stream), [t + shift for t in times])
    found = 0
    # If a stream does not keep to its plan, decoding all of it finds the frames or the fault.
    for frame in _by_plan(path, plan) if plan else ():
        found += 1
        yield frame
    if not found or found < len(times):
        yield from _by_decoding_everything(path, times[found:])


def _by_decoding_everything(path: Path | str, times: Sequence[float]) -> Iterator[Frame]:
    with _opened(path) as (container, stream):
        frames = _timed_frames(container, stream)
        if (upcoming := next(frames, None)) is None:
            raise VideoFault("video has no frames")
        shown = upcoming.frame
        display = _Display.of(shown, stream)
        for time in times:
            while upcoming and upcoming.start <= time + _ROUNDING_SECONDS:
                shown, upcoming = upcoming.frame, next(frames, None)
            yield Frame(shown, display)


def _by_plan(path: Path | str, plan: Plan) -> Iterator[Frame]:
    """The wanted frames, up to the first sign of anything that the plan did not foresee."""
    with _opened(path) as (container, stream), suppress(av.FFmpegError):
        frames = _sound_frames(_decode_with_skips(container, stream, plan.needed))
        if (frame := next(frames, None)) is None or frame.pts != plan.first:
            return
        display = _Display.of(frame, stream)
        for stamp in plan.wanted:
            while frame and frame.pts is not None and frame.pts < stamp:
                frame = next(frames, None)
            if frame is None or frame.pts != stamp:
                return
            yield Frame(frame, display)


def _decode_with_skips(
    container: InputContainer, stream: VideoStream, needed: list[bool]
) -> Iterator[av.VideoFrame]:
    codec: Any = stream.codec_context
    packets = (packet for packet in _packets(container, stream) if packet.size)
    for is_needed, packet in zip(needed, packets, strict=False):
        # The decoder still reads the parameter sets of a packet that it skips. Its own "NONREF"
        # would do here too, but then it says nothing of a reference frame that it cannot decode.
        codec.skip_frame = "DEFAULT" if is_needed else "ALL"
        yield from codec.decode(packet)
    yield from codec.decode(None)


def _sound_frames(frames: Iterator[av.VideoFrame]) -> Iterator[av.VideoFrame]:
    """Stops early at a frame that is damaged, out of order, or perhaps made from two packets.

    Frames are held back, since one may be predicted from a damaged frame that shows after it.
    """
    held: deque[av.VideoFrame] = deque()
    latest = -math.inf
    for frame in frames:
        if frame.is_corrupt or frame.interlaced_frame or frame.pts is None or frame.pts <= latest:
            return
        latest = frame.pts
        held.append(frame)
        if len(held) > REORDER_FRAMES:
            yield held.popleft()
    yield from held


@contextmanager
def _opened(path: Path | str) -> Iterator[tuple[InputContainer, VideoStream]]:
    """Open a file's main video stream. Any FFmpeg error in the block becomes a `VideoFault`."""
    with _open_container(Path(path)) as container:
        stream = _main_stream(container)
        # Other videos use the other cores, and threaded decoders miss some damage.
        stream.codec_context.thread_count = 1
        try:
            yield container, stream
        except av.FFmpegError as error:
            _raise_if_out_of_memory(error)
            raise VideoFault(f"corrupt video: {error.strerror}") from error


def _open_container(path: Path) -> InputContainer:
    limits = {"format_whitelist": ",".join(CONTAINERS), "protocol_whitelist": "file"}
    try:
        with path.open("rb") as file:
            if not file.read(1):
                raise VideoFault("empty file")
    except OSError as error:
        raise VideoFault(f"unreadable file: {error.strerror}") from error
    try:
        # The prefix keeps a name such as "concat:a|b" from being read as a URL.
        return av.open(f"file:{path}", "r", container_options=limits, metadata_errors="replace")
    except av.FFmpegError as error:
        _raise_if_out_of_memory(error)
        raise VideoFault(
            f"truncated, or not a video in a supported format ({', '.join(CONTAINERS)})"
        ) from error


def _raise_if_out_of_memory(error: av.FFmpegError) -> None:
    """Raise MemoryError if memory really is short, so that the file is not blamed for it.

    FFmpeg also reports "no memory" for a damaged size field. A trial allocation tells them apart.
    """
    if isinstance(error, MemoryError):
        np.empty(1 << 30, np.uint8)


def _main_stream(container: InputContainer) -> VideoStream:
    """The default video stream, or else the first. Cover art does not count."""
    streams = [s for s in container.streams.video if not s.disposition & Disposition.attached_pic]
    if not streams:
        raise VideoFault("no video stream")
    stream = max(streams, key=lambda stream: bool(stream.disposition & Disposition.default))
    if stream.codec_context is None:
        raise VideoFault("no decoder for the video's codec")
    return stream


def _origin(container: InputContainer) -> float:
    """When the first picture or sound starts, on the file's own clock."""
    starts = (
        stream.start_time * stream.time_base
        for stream in (*container.streams.video, *container.streams.audio)
        if stream.start_time is not None
        and stream.time_base
        and not stream.disposition & Disposition.attached_pic
    )
    return float(min(starts, default=0))


def _packets(container: InputContainer, *streams: Stream) -> "Iterator[av.Packet[Any]]":
    """The packets of `streams`, or of all streams.

    AVI stores no display times and FFmpeg guesses them too late, so its decoding times are used.
    """
    is_avi = container.format.name == "avi"
    for packet in container.demux(*streams):
        if is_avi:
            packet.pts = packet.dts
        yield packet


def _measure(container: InputContainer, video: VideoStream) -> float:
    """The time at which the last frame ends. Raises `VideoFault` if the file is truncated."""
    last_start = last_end = file_end = -math.inf
    frame_seconds = float(1 / video.guessed_rate) if video.guessed_rate else 0
    for packet in _packets(container):
        if packet.is_corrupt:
            raise VideoFault("truncated or damaged video: a packet is incomplete")
        if packet.pts is None or packet.is_discard:
            continue
        seconds, ticks = packet.time_base.as_integer_ratio()
        start = packet.pts * seconds / ticks  # Multiplying fractions takes longer than reading.
        end = start + ((packet.duration or 0) * seconds / ticks or frame_seconds)
        file_end = max(file_end, end)
        if packet.stream.index == video.index and start > last_start:
            last_start, last_end = start, end

    origin = _origin(container)
    # Some containers count their duration from their first timestamp, and others from zero.
    held, stated = file_end - min(origin, 0), _stated_duration(container, video)
    if held < stated - _SLACK_SECONDS:
        raise VideoFault(f"truncated video: it holds {held:.1f} of {stated:.1f} seconds")
    # MP4 times its packets in coding order, so the last frame may carry another's duration.
    stated_end = ((video.start_time or 0) + (video.duration or 0)) * (video.time_base or 0)
    if last_start < stated_end < last_end:
        last_end = float(stated_end)
    if last_end <= origin:
        raise VideoFault("video has no duration")
    return last_end - origin


def _stated_duration(container: InputContainer, stream: VideoStream) -> float:
    """The duration that the header states, or 0."""
    if container.format.name == "avi":  # FFmpeg shortens the duration to fit a truncated file.
        frames = 0 if stream.frames == _UNKNOWN_AVI_LENGTH else stream.frames
        return float(frames * (stream.time_base or 0))
    return (container.duration or 0) / av.time_base


def _first_frame(container: InputContainer, stream: VideoStream) -> av.VideoFrame:
    for frame in container.decode(stream):
        return frame
    raise VideoFault("video has no frames")


class _TimedFrame(NamedTuple):
    start: float
    frame: av.VideoFrame


def _timed_frames(container: InputContainer, stream: VideoStream) -> Iterator[_TimedFrame]:
    """Each frame with its start time. The times are sorted, as AVI gives them in coding order."""
    origin, latest = _origin(container), -math.inf
    frames: deque[av.VideoFrame] = deque()
    starts: list[float] = []
    for frame in (frame for packet in _packets(container, stream) for frame in packet.decode()):
        if frame.is_corrupt:  # The decoder has concealed an error.
            raise VideoFault("corrupt video: a frame is damaged")
        if frame.pts is None:
            raise VideoFault("corrupt video: a frame has no timestamp")
        if frame.time < latest:
            raise VideoFault("corrupt video: timestamps run backwards")
        frames.append(frame)
        heapq.heappush(starts, frame.time)
        if len(frames) > REORDER_FRAMES:
            latest = heapq.heappop(starts)
            yield _TimedFrame(latest - origin, frames.popleft())
    for start, frame in zip(sorted(starts), frames, strict=True):
        yield _TimedFrame(start - origin, frame)


class _Display(NamedTuple):
    """How a player shows a stream's frames: stretched to square pixels, then turned or mirrored."""

    width: int
    height: int
    turns: tuple[Image.Transpose, ...]
    reformatters: defaultdict[tuple[int, int], VideoReformatter]
    """One for each size, as setting one up takes longer than using it."""

    @classmethod
    def of(cls, frame: av.VideoFrame, stream: VideoStream) -> "_Display":
        width = max(1, round(frame.width * (stream.sample_aspect_ratio or 1)))
        if width * frame.height > MAX_PIXELS:
            raise VideoFault(f"frames have more than {MAX_PIXELS:,} pixels")
        return cls(width, frame.height, _turns(frame), defaultdict(VideoReformatter))

    @property
    def size(self) -> tuple[int, int]:
        return self._turned(self.width, self.height)

    def _turned(self, width: int, height: int) -> tuple[int, int]:
        return (height, width) if Image.Transpose.TRANSPOSE in self.turns else (width, height)

    def render(self, frame: av.VideoFrame, size: tuple[int, int]) -> Image.Image:
        rgb = self.reformatters[size].reformat(frame, *self._turned(*size), "rgb24", threads=1)
        image = Image.fromarray(rgb.to_ndarray())
        for turn in self.turns:
            image = image.transpose(turn)
        return image


def _turns(frame: av.VideoFrame) -> tuple[Image.Transpose, ...]:
    """The display matrix, to the nearest quarter turn. `frame.rotation` would miss mirroring."""
    if (matrix := frame.side_data.get("DISPLAYMATRIX")) is None:
        return ()
    # It maps (x, y) to (a x + c y, b x + d y).
    (a, b, _), (c, d, _), _ = np.frombuffer(bytes(matrix), np.int32).reshape(3, 3).tolist()
    sideways = abs(b) > abs(a)
    across, down = (c, b) if sideways else (a, d)
    needed = {
        Image.Transpose.TRANSPOSE: sideways,
        Image.Transpose.FLIP_LEFT_RIGHT: across < 0,
        Image.Transpose.FLIP_TOP_BOTTOM: down < 0,
    }
    return tuple(turn for turn, is_needed in needed.items() if is_needed)

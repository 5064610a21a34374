"""Which packets of H.264 in an MP4 or MOV file need decoding to get some of its frames exactly.

The standard gives two guarantees. No frame is predicted from one that is marked as not being a
reference, and no frame after an IDR picture is predicted from one before it. Other keyframes, such
as those of open GOPs, promise less, so they are treated as ordinary frames.

One flipped bit can forge either mark, and a decoder cannot refuse what it skips. So a mark counts
only where the container's keyframes and timestamps agree with it.
"""

from bisect import bisect_right
from collections.abc import Iterable, Sequence
from itertools import accumulate
from typing import Any, NamedTuple

import av
from av.video.stream import VideoStream

REORDER_FRAMES = 16  # The most that H.264 and HEVC allow.
_SLICE, _IDR_SLICE = 1, 5


class Plan(NamedTuple):
    first: int
    """The timestamp of the video's first frame, which is always decoded."""
    wanted: list[int]
    """The timestamp of the frame on display at each time."""
    needed: list[bool]
    """Whether to decode each packet, up to the last one that is needed."""


class _Picture(NamedTuple):
    stamp: int
    is_reference: bool
    is_idr: bool


def plan_decoding(
    stream: VideoStream, packets: "Iterable[av.Packet[Any]]", times: Sequence[float]
) -> Plan | None:
    """None if only decoding everything can tell which frames show. `times` are on its clock."""
    codec, header = stream.codec_context, stream.codec_context.extradata or b""
    # MP4 lists its packets. Other containers can lose some to damage without a sign.
    if "mp4" not in stream.container.format.name:
        return None
    # With this header, each unit of a packet starts with its length.
    if codec.name != "h264" or len(header) < 5 or header[0] != 1 or not stream.time_base:
        return None
    pictures: list[_Picture] = []
    shown: list[int] = []
    for packet in filter(lambda packet: packet.size, packets):
        units = _unit_headers(memoryview(packet), length_bytes=(header[4] & 3) + 1)
        if packet.pts is None or packet.is_corrupt or units is None:
            return None
        pictures.append(_picture(packet.pts, units, packet.is_keyframe))
        if not packet.is_discard:  # An edit list cuts it.
            shown.append(packet.pts)
    if not shown or not _are_display_times([each.stamp for each in pictures], codec.has_b_frames):
        return None

    shown.sort()
    tick = float(stream.time_base)
    starts = [stamp * tick for stamp in shown]
    wanted = [shown[max(bisect_right(starts, time) - 1, 0)] for time in times]
    return Plan(shown[0], wanted, _needed(_with_likely_references(pictures), {shown[0], *wanted}))


def _unit_headers(packet: memoryview, length_bytes: int) -> list[int] | None:
    """The first byte of each unit, or None if the units do not fill the packet.

    That is how a damaged table of packet sizes shows. FFmpeg may then have dropped the later
    packets and the edit list without an error, so that even intact frames have the wrong times.
    """
    headers, start = [], 0
    while (unit := start + length_bytes) < len(packet):
        headers.append(packet[unit])
        start = unit + int.from_bytes(packet[start:unit])
    return headers if start == len(packet) else None


def _picture(stamp: int, unit_headers: list[int], is_keyframe: bool) -> _Picture:
    """From the header of its first slice. One without a slice is left for the decoder to judge."""
    for header in unit_headers:
        importance, kind = divmod(header, 32)
        if kind == _SLICE:
            return _Picture(stamp, is_reference=importance > 0, is_idr=False)
        if kind == _IDR_SLICE:
            return _Picture(stamp, is_reference=True, is_idr=is_keyframe)
    return _Picture(stamp, is_reference=True, is_idr=False)


def _are_display_times(stamps: list[int], reorders: bool) -> bool:
    """A video that came from an AVI file may be stamped in coding order."""
    rank = {stamp: place for place, stamp in enumerate(sorted(stamps))}
    furthest = max(abs(rank[stamp] - place) for place, stamp in enumerate(stamps))
    return len(rank) == len(stamps) and int(reorders) <= furthest <= REORDER_FRAMES


def _with_likely_references(pictures: list[_Picture]) -> list[_Picture]:
    """A picture counts as a reference if it shows after all earlier ones, or after the next one."""
    stamps = [picture.stamp for picture in pictures]
    limits = map(min, accumulate(stamps, max), [*stamps[1:], stamps[-1]])
    return [
        picture._replace(is_reference=True) if picture.stamp >= limit else picture
        for picture, limit in zip(pictures, limits, strict=True)
    ]


def _needed(pictures: list[_Picture], wanted: set[int]) -> list[bool]:
    backwards: list[bool] = []
    precedes_wanted = False
    for picture in reversed(pictures):
        precedes_wanted |= picture.stamp in wanted
        if backwards or precedes_wanted:
            backwards.append(picture.stamp in wanted or (precedes_wanted and picture.is_reference))
        precedes_wanted &= not picture.is_idr
    return backwards[::-1]

"""Which packets of an H.264 stream need decoding to get some of its frames exactly.

The standard gives two guarantees. No frame is predicted from one that is marked as not being a
reference, and no frame after an IDR picture is predicted from one before it. Other keyframes, such
as those of open GOPs, promise less, so they are treated as ordinary frames.
"""

from bisect import bisect_right
from collections.abc import Iterable, Sequence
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
    skips: list[str]
    """FFmpeg's `skip_frame` for each packet, up to the last one that is needed."""


def plan_decoding(
    stream: VideoStream, packets: "Iterable[av.Packet[Any]]", times: Sequence[float]
) -> Plan | None:
    """None if only decoding everything can tell which frames show. `times` are on its clock."""
    codec, header = stream.codec_context, stream.codec_context.extradata or b""
    # MP4, Matroska and FLV have this header, and put its length before each unit of a packet.
    if codec.name != "h264" or len(header) < 5 or header[0] != 1 or not stream.time_base:
        return None
    stamps: list[int] = []
    shown: list[int] = []
    restarts: set[int] = set()
    for packet in filter(lambda packet: packet.size, packets):
        if packet.pts is None or packet.is_corrupt:
            return None
        if packet.is_keyframe and _is_idr(bytes(packet), length_bytes=(header[4] & 3) + 1):
            restarts.add(len(stamps))
        stamps.append(packet.pts)
        if not packet.is_discard:  # An edit list cuts it.
            shown.append(packet.pts)
    if not shown or not _are_display_times(stamps, codec.has_b_frames):
        return None

    shown.sort()
    tick = float(stream.time_base)
    starts = [stamp * tick for stamp in shown]
    wanted = [shown[max(bisect_right(starts, time) - 1, 0)] for time in times]
    return Plan(shown[0], wanted, _skips(stamps, restarts, {shown[0], *wanted}))


def _is_idr(packet: bytes, length_bytes: int) -> bool:
    start = 0
    while (unit := start + length_bytes) < len(packet):
        if _SLICE <= (kind := packet[unit] & 31) <= _IDR_SLICE:
            return kind == _IDR_SLICE
        start = unit + int.from_bytes(packet[start:unit])
    return False


def _are_display_times(stamps: list[int], reorders: bool) -> bool:
    """A video that came from an AVI file may be stamped in coding order."""
    rank = {stamp: place for place, stamp in enumerate(sorted(stamps))}
    furthest = max(abs(rank[stamp] - place) for place, stamp in enumerate(stamps))
    return len(rank) == len(stamps) and int(reorders) <= furthest <= REORDER_FRAMES


def _skips(stamps: list[int], restarts: set[int], wanted: set[int]) -> list[str]:
    backwards: list[str] = []
    may_be_needed = False
    for place in reversed(range(len(stamps))):
        if stamps[place] in wanted:
            backwards.append("DEFAULT")
            may_be_needed = True
        elif backwards:
            # The decoder still reads the parameter sets in a packet that it skips.
            backwards.append("NONREF" if may_be_needed else "ALL")
        may_be_needed &= place not in restarts
    return backwards[::-1]

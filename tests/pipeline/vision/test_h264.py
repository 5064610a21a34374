"""Skipping packets gives the very pixels that decoding all of them gives."""

import av
import numpy as np
import pytest
from PIL import Image

from pipeline.vision.videos import write_video
from primprep.vision import video
from primprep.vision.video import VideoFault, decode_frames, probe_video

TEXTURE = Image.fromarray(np.random.default_rng(0).integers(0, 256, (12, 40, 3), np.uint8))
SCENE = TEXTURE.resize((320, 96))
UNEVEN = np.cumsum(np.random.default_rng(0).integers(1, 6, 72)).tolist()
KINDS = {
    "B-frames": {"x264": "keyint=16"},
    "no B-frames": {"x264": "keyint=16:bframes=0"},
    "a deep pyramid": {"x264": "keyint=40:bframes=16:ref=16:weightp=2"},
    "open GOPs": {"x264": "keyint=14:open-gop=1"},
    "intra refresh": {"x264": "keyint=16:intra-refresh=1"},
    "slices and repeated headers": {"x264": "keyint=16:slices=3:repeat-headers=1:aud=1"},
    "a variable rate": {"x264": "keyint=16", "ticks": UNEVEN},
    "an edit list": {"x264": "keyint=16", "ticks": range(-21, 51)},
    "sound first": {"x264": "keyint=16", "ticks": range(7, 79), "sound": 1},
    "rotation": {"x264": "keyint=16", "configure": lambda s: s.set_display_rotation(90)},
}


def write_pan(path, ticks=range(72), **options):
    """Every frame depends on its neighbours, so a missing reference would show."""
    return write_video(
        path, ticks, draw=lambda i: SCENE.crop((3 * i, i % 9, 3 * i + 64, i % 9 + 48)), **options
    )


def pixels(frames):
    return [(frame.size, frame.tobytes()) for frame in frames]


def from_everything(path, times):
    return pixels(frame.image() for frame in video._by_decoding_everything(path, times))


def choices_of_times(path):
    duration, random = probe_video(path).duration, np.random.default_rng(0)
    drawn = (np.sort(random.uniform(-0.2, duration + 0.2, count)) for count in (1, 2, 3, 5, 9))
    return [np.arange(0.5, duration), np.arange(0, duration, 0.1), [duration], *drawn]


def assert_skips_exactly(path, monkeypatch):
    choices = choices_of_times(path)
    expected = [from_everything(path, times) for times in choices]
    monkeypatch.delattr(video, "_by_decoding_everything")
    assert [pixels(decode_frames(path, times)) for times in choices] == expected


@pytest.mark.parametrize("suffix", ["mp4", "mov"])
@pytest.mark.parametrize("kind", KINDS)
def test_generated_videos(tmp_path, monkeypatch, kind, suffix):
    assert_skips_exactly(write_pan(tmp_path / f"clip.{suffix}", **KINDS[kind]), monkeypatch)


@pytest.mark.slow
@pytest.mark.parametrize("name", ["v_GGSY1Qvo990.mp4", "v_ZNVhz7ctTq0.mp4"])
def test_real_videos(shared, monkeypatch, name):
    assert_skips_exactly(shared / "data" / "activitynet-videos" / name, monkeypatch)


@pytest.mark.parametrize(
    ("x264", "expected"),
    [
        ("keyint=16:bframes=0", [0, 32, 33, 34, 35]),
        ("keyint=16:b-pyramid=none", [0, 32, 35, 36]),
        ("keyint=16:b-pyramid=none:open-gop=1", [*range(0, 33, 4), 35, 36]),
    ],
)
def test_only_possible_references_are_decoded(tmp_path, monkeypatch, x264, expected):
    decoded = []
    monkeypatch.setattr(
        video, "_sound_frames", lambda frames: decoded.extend(frames) or iter(decoded)
    )
    list(decode_frames(write_pan(tmp_path / "clip.mp4", x264=x264), [3.5]))
    assert [round(10 * frame.time) for frame in decoded] == expected


def stamped_in_coding_order(path):
    """What copying an AVI file's stream into an MP4 file gives."""
    with av.open(path) as source, av.open(copy := path.with_stem("copy"), "w") as target:
        stream = target.add_stream_from_template(source.streams.video[0])
        for packet in filter(lambda packet: packet.size, source.demux()):
            packet.pts, packet.stream = packet.dts, stream
            target.mux(packet)
    return copy


@pytest.mark.parametrize(
    "write",
    [
        lambda path: stamped_in_coding_order(write_pan(path, x264="keyint=16")),
        lambda path: write_pan(path, x264="keyint=16:interlaced=1"),
    ],
    ids=["coding order", "interlaced"],
)
def test_streams_that_cannot_be_planned(tmp_path, write):
    path = write(tmp_path / "clip.mp4")
    for times in choices_of_times(path):
        assert pixels(decode_frames(path, times)) == from_everything(path, times)


def test_a_lost_reference_frame_is_a_fault(tmp_path):
    path = write_pan(tmp_path / "clip.mp4", x264="keyint=16")
    with av.open(path) as container:
        first_predicted = list(container.demux())[1]
    data = bytearray(path.read_bytes())
    data[first_predicted.pos + 5 : first_predicted.pos + 9] = b"\x80\x01\x00\x10"  # Its header.
    path.write_bytes(data)
    with pytest.raises(VideoFault, match="corrupt video"):
        list(decode_frames(path, [0.8]))


def assert_a_fault_or_as_from_everything(path, times, sound):
    """Returns whether it was a fault."""
    try:
        found = pixels(decode_frames(path, times))
    except VideoFault:
        return True
    # A decoder tolerates some damage, and then both ways give the same smear.
    assert found == sound or found == from_everything(path, times)
    return False


@pytest.mark.parametrize("intact", [0, 0.5])
def test_damage_to_any_packet_is_a_fault_or_changes_nothing(tmp_path, intact):
    path, times = write_pan(tmp_path / "clip.mp4", range(40), x264="keyint=16"), [0.5, 1.9, 3.5]
    sound, original = from_everything(path, times), path.read_bytes()
    with av.open(path) as container:
        places = [(packet.pos, packet.size) for packet in container.demux() if packet.size]
    faults = 0
    for start, size in places:
        kept = start + int(intact * size)
        path.write_bytes(original[:kept].ljust(start + size, b"\0") + original[start + size :])
        faults += assert_a_fault_or_as_from_everything(path, times, sound)
    # The lengths in a packet are checked even if it is skipped.
    assert 0 < faults < len(places) if intact else faults == len(places)


def test_a_damaged_table_of_sizes_is_a_fault(tmp_path):
    """FFmpeg stops listing packets at the huge one, so the last that it lists would be repeated."""
    path = write_pan(tmp_path / "clip.mp4", x264="keyint=16")
    data = bytearray(path.read_bytes())
    entry = data.rindex(b"stsz") + 16 + 4 * 19  # The size of a B-frame, which is skipped.
    data[entry : entry + 8] = (9).to_bytes(4) + b"\x7f\xff\xff\xff"
    path.write_bytes(data)
    with pytest.raises(VideoFault, match="corrupt video"):
        list(decode_frames(path, [0.5, 4.4]))


@pytest.mark.parametrize("kind", ["B-frames", "no B-frames"])
@pytest.mark.parametrize("forged", [0x01, 0x05], ids=["no reference", "IDR"])
def test_a_forged_mark_hides_no_damage(tmp_path, kind, forged):
    path, times = write_pan(tmp_path / "clip.mp4", range(13), **KINDS[kind]), [0.3, 1.1]
    sound, original = from_everything(path, times), path.read_bytes()
    with av.open(path) as container:
        headers = [packet.pos + 4 for packet in container.demux() if packet.size][1:]
    for place in headers:
        path.write_bytes(original[:place] + bytes([forged]) + original[place + 1 :])
        assert_a_fault_or_as_from_everything(path, times, sound)

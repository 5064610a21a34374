from bisect import bisect_right
from fractions import Fraction
from types import SimpleNamespace

import av
import numpy as np
import pytest
from PIL import Image, ImageOps

from pipeline.vision.pictures import encode, picture
from pipeline.vision.videos import number_of, numbered, write_sound, write_video
from primprep.vision import video
from primprep.vision.video import VideoFault, decode_frames, probe_video

FORMATS = [
    ("mp4", "libx264"),
    ("mov", "mpeg4"),
    ("mkv", "libx264"),
    ("webm", "libvpx"),
    ("avi", "mpeg4"),
    ("avi", "libx264"),
    ("flv", "libx264"),
    ("ts", "libx264"),
    ("mpg", "mpeg2video"),
    ("ogv", "libvpx"),
    ("wmv", "wmv2"),
]


def numbers_at(path, times):
    return [number_of(frame) for frame in decode_frames(path, times)]


def difference(image, expected):
    assert (image.mode, image.size) == ("RGB", expected.size)
    return np.abs(np.asarray(image, float) - np.asarray(expected)).mean()


def assert_refused(path, reason):
    for read in (probe_video, lambda path: list(decode_frames(path, [0]))):
        with pytest.raises(VideoFault, match=reason) as fault:
            read(path)
        assert "/" not in str(fault.value)


@pytest.mark.parametrize(("suffix", "codec"), FORMATS)
def test_every_frame_is_found_in_every_container(tmp_path, suffix, codec):
    path = write_video(tmp_path / f"clip.{suffix}", range(50), rate=25, codec=codec)
    assert probe_video(path) == (pytest.approx(2), 64, 48)
    assert numbers_at(path, (np.arange(50) + 0.5) / 25) == list(range(50))


@pytest.mark.parametrize("rate", [Fraction(1, 2), 10, Fraction(30000, 1001), 240])
def test_a_frame_shows_from_its_own_time_until_the_next(tmp_path, rate):
    path = write_video(tmp_path / "clip.mp4", rate=rate)
    starts = np.arange(30) * float(1 / rate)
    assert probe_video(path).duration == pytest.approx(30 / rate, abs=1e-3)
    assert numbers_at(path, starts) == list(range(30))
    assert numbers_at(path, starts[1:] - 1e-4) == list(range(29))


@pytest.mark.parametrize("suffix", ["mp4", "mkv", "ts"])
@pytest.mark.parametrize("offset", [0, 700])
def test_variable_rate_and_late_start(tmp_path, suffix, offset):
    ticks = [0, 1, 2, 9, 10, 30, 31, 32, 33, 34]
    path = write_video(tmp_path / f"clip.{suffix}", [offset + tick for tick in ticks])
    assert probe_video(path).duration == pytest.approx(3.5, abs=0.11)
    expected = [bisect_right(ticks, tick) - 1 for tick in range(35)]
    assert numbers_at(path, (np.arange(35) + 0.5) / 10) == expected


@pytest.mark.parametrize("count", range(2, 8))
def test_the_last_frame_does_not_borrow_the_duration_of_another(tmp_path, count):
    path = write_video(tmp_path / "clip.mp4", [*range(8), *range(40, 40 + count)])
    assert probe_video(path).duration == pytest.approx(4 + count / 10)


def test_the_clock_starts_with_the_sound_and_the_duration_ends_with_the_picture(tmp_path):
    path = write_video(tmp_path / "clip.mp4", range(10, 30), sound=5)
    assert probe_video(path).duration == pytest.approx(3)
    assert numbers_at(path, [0, 1.05, 1.15, 2.95]) == [0, 0, 1, 19]


def test_frames_that_an_edit_list_cuts_are_not_shown(tmp_path):
    path = write_video(tmp_path / "clip.mp4", range(-10, 20))
    assert probe_video(path).duration == pytest.approx(2)
    assert numbers_at(path, [0, 1.95]) == [10, 29]


@pytest.mark.parametrize("muxer", ["matroska", "flv", "avi"])
def test_a_container_that_states_no_duration(tmp_path, muxer):
    path = write_video(tmp_path / "clip", piped=muxer)
    assert probe_video(path).duration == pytest.approx(3)
    assert numbers_at(path, [0.05, 2.95]) == [0, 29]


def test_one_frame_for_each_time(tmp_path):
    path = write_video(tmp_path / "clip.mp4")
    assert numbers_at(path, [-1, 0.5, 0.5, 0.51, 3, 99]) == [0, 5, 5, 5, 29, 29]
    assert numbers_at(path, []) == []
    assert numbers_at(
        write_video(tmp_path / "still.mp4", [0], draw=lambda _: numbered(7)), [9]
    ) == [7]


@pytest.mark.parametrize("times", [[1, 0.5], [0, float("nan")]])
def test_times_must_ascend(tmp_path, times):
    with pytest.raises(ValueError, match="ascending"):
        numbers_at(write_video(tmp_path / "clip.mp4"), times)


def test_only_the_wanted_frames_are_converted(tmp_path, monkeypatch):
    converted = []

    def reformat(frame, *args, **options):
        converted.append(frame.time)
        return frame.reformat(*args, **options)

    path = write_video(tmp_path / "clip.mp4")
    monkeypatch.setattr(video, "VideoReformatter", lambda: SimpleNamespace(reformat=reformat))
    assert numbers_at(path, [0.5, 2]) == [5, 20]
    assert converted == [0.5, 2]


@pytest.mark.parametrize("degrees", [0, 90, 180, 270])
@pytest.mark.parametrize("mirrored", [False, True])
def test_the_display_matrix_is_applied(tmp_path, degrees, mirrored):
    stored = picture(48, 96)
    path = write_video(
        tmp_path / "clip.mp4",
        range(3),
        draw=lambda _: stored,
        configure=lambda stream: stream.set_display_rotation(degrees, hflip=mirrored),
    )
    expected = stored.rotate(degrees, expand=True)
    expected = ImageOps.mirror(expected) if mirrored else expected
    assert probe_video(path)[1:] == expected.size
    assert max(difference(frame, expected) for frame in decode_frames(path, [0, 1])) < 8


@pytest.mark.parametrize("degrees", [0, 90])
def test_pixels_are_made_square_before_turning(tmp_path, degrees):
    def configure(stream):
        stream.codec_context.sample_aspect_ratio = Fraction(3, 2)
        stream.set_display_rotation(degrees)

    path = write_video(tmp_path / "a.mp4", [0], draw=lambda _: picture(64, 48), configure=configure)
    expected = picture(96, 48).rotate(degrees, expand=True)
    assert probe_video(path)[1:] == expected.size
    assert difference(next(decode_frames(path, [0])), expected) < 8


@pytest.mark.parametrize("degrees", [0, 90])
def test_scaling_while_converting_is_close_to_pillows(tmp_path, degrees):
    path = write_video(
        tmp_path / "clip.mp4",
        [0],
        draw=lambda _: picture(128, 96),
        configure=lambda stream: stream.set_display_rotation(degrees),
    )
    (frame,) = video.frames_at(path, [0])
    size = tuple(side * 5 // 8 for side in frame.size)
    assert difference(frame.image(size), frame.image().resize(size, Image.Resampling.BILINEAR)) < 3


@pytest.mark.parametrize(
    ("matrix", "full_range", "yuv"),
    [
        ("bt709", False, (95, 102, 191)),
        ("bt709", True, (92, 98, 200)),
        ("smpte170m", False, (105, 97, 192)),
    ],
)
def test_colours_follow_the_streams_matrix_and_range(tmp_path, matrix, full_range, yuv):
    path = tmp_path / "clip.mp4"
    with av.open(str(path), "w") as container:
        options = {"qp": "0", "colorspace": matrix, "color_range": "pc" if full_range else "tv"}
        stream = container.add_stream("libx264", options=options, width=16, height=16)
        frame = av.VideoFrame(16, 16, "yuv420p")
        for plane, value in zip(frame.planes, yuv, strict=True):
            plane.update(bytes([value]) * plane.buffer_size)
        container.mux([*stream.encode(frame), *stream.encode()])
    assert difference(next(decode_frames(path, [0])), Image.new("RGB", (16, 16), (205, 64, 37))) < 2


def test_files_that_are_not_videos(tmp_path):
    path = tmp_path / "clip.mp4"
    assert_refused(path, "No such file")
    assert_refused(tmp_path, "Is a directory")
    for content, reason in [
        (b"", "empty file"),
        (b"<html>Video unavailable</html>", "not a video"),
        (encode(picture(), "JPEG"), "not a video"),
    ]:
        path.write_bytes(content)
        assert_refused(path, reason)
    assert_refused(write_sound(path), "no video stream")
    assert_refused(write_sound(path, cover=picture()), "no video stream")


@pytest.mark.parametrize("kept", [0.1, 0.5, 0.7])
@pytest.mark.parametrize("suffix", ["mp4", "faststart.mp4", "mkv", "avi", "flv"])
def test_a_truncated_file_is_found(tmp_path, suffix, kept):
    path = write_video(
        tmp_path / f"clip.{suffix}",
        codec="flv" if suffix == "flv" else "mpeg4",
        draw=lambda index: picture(seed=index),
        muxer_options={"movflags": "faststart"} if "faststart" in suffix else None,
    )
    path.write_bytes(path.read_bytes()[: int(kept * path.stat().st_size)])
    with pytest.raises(VideoFault, match=r"truncated|no frames"):
        probe_video(path)


@pytest.mark.parametrize("suffix", ["faststart.mp4", "mkv", "avi"])
def test_a_file_cut_between_packets_is_found(tmp_path, suffix):
    options = {"movflags": "faststart"} if "faststart" in suffix else None
    path = write_video(tmp_path / f"clip.{suffix}", codec="mpeg4", muxer_options=options)
    with av.open(str(path)) as container:
        last = list(container.demux())[19]
    path.write_bytes(path.read_bytes()[: last.pos + last.size + 4 * (suffix == "mkv")])
    with pytest.raises(VideoFault, match=r"holds 2\.0 of 3\.0 seconds"):
        probe_video(path)


@pytest.mark.parametrize("codec", ["libx264", "mpeg4"])
@pytest.mark.parametrize("intact", [0, 0.5])
def test_a_damaged_frame_is_a_fault_and_not_a_smear(tmp_path, codec, intact):
    path = write_video(tmp_path / "clip.mp4", codec=codec, draw=lambda index: picture(seed=index))
    with av.open(str(path)) as container:
        packet = list(container.demux())[25]
    data, start = bytearray(path.read_bytes()), packet.pos + int(intact * packet.size)
    data[start : packet.pos + packet.size] = bytes(packet.pos + packet.size - start)
    path.write_bytes(data)
    with pytest.raises(VideoFault, match="corrupt video"):
        numbers_at(path, np.arange(30) / 10)


def test_a_clock_that_starts_again_is_a_fault(tmp_path):
    path = write_video(tmp_path / "clip.ts", range(64))
    path.write_bytes(path.read_bytes() * 2)
    with pytest.raises(VideoFault, match="backwards"):
        numbers_at(path, [99])


def test_a_playlist_opens_nothing(tmp_path, server):
    server.body = write_video(tmp_path / "other.ts").read_bytes()
    hls = "#EXTM3U\n#EXT-X-TARGETDURATION:3\n#EXTINF:3,\n{}/other.ts\n#EXT-X-ENDLIST\n"
    for name, text in [
        ("clip.mp4", "ffconcat version 1.0\nfile other.ts\n"),
        ("local.m3u8", hls.format(tmp_path)),
        ("remote.m3u8", hls.format(server.url)),
    ]:
        (tmp_path / name).write_text(text)
        assert_refused(tmp_path / name, "not a video")
    assert server.requests == 0


def test_a_name_is_never_a_url(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    write_video(tmp_path / "other.ts", range(10))
    write_video(tmp_path / "clip.mp4").rename("concat:other.ts")
    assert probe_video("concat:other.ts").duration == pytest.approx(3)


@pytest.mark.parametrize("name", ["v_GGSY1Qvo990.mp4", "v_ZNVhz7ctTq0.mp4"])
def test_real_videos_agree_with_decoding_every_frame(shared, name):
    path = shared / "data" / "activitynet-videos" / name
    facts = probe_video(path)
    with av.open(str(path)) as container:
        stream = container.streams.video[0]
        assert facts.duration == pytest.approx(stream.frames / stream.average_rate, abs=0.06)
        frames = list(container.decode(stream))
    times = np.linspace(0.01, facts.duration, 7)
    for time, image in zip(times, decode_frames(path, times), strict=True):
        expected = [frame for frame in frames if frame.time <= time][-1]
        assert image.size == facts[1:]
        assert difference(image, expected.to_image()) == 0

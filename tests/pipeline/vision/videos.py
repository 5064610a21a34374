"""Generated videos whose frames spell out their own number."""

import io
from fractions import Fraction

import av
import numpy as np
from PIL import Image

BITS = 8
_SAMPLE_RATE = 48_000
_X264 = "bframes=3:b-adapt=0:scenecut=0"


def numbered(index):
    """Black and white stripes, which survive any codec."""
    stripes = np.uint8([[255 * (index >> bit & 1) for bit in range(BITS)]])
    return Image.fromarray(stripes).resize((64, 48), Image.Resampling.NEAREST).convert("RGB")


def number_of(image):
    stripes = np.asarray(image.convert("L").resize((BITS, 1), Image.Resampling.BOX))[0]
    return sum(1 << bit for bit in range(BITS) if stripes[bit] > 127)


class _Pipe:
    """A file that cannot seek, so a muxer cannot go back to write the duration."""

    def __init__(self, file):
        self.write = file.write


def write_video(
    path,
    ticks=range(30),
    *,
    rate=10,
    codec="libx264",
    draw=numbered,
    sound=None,
    piped=None,
    muxer_options=None,
    x264="",
    configure=lambda stream: None,
):
    """Frame i shows `draw(i)` from `ticks[i] / rate` seconds. `sound` is a length in seconds."""
    file = io.BytesIO()
    target = _Pipe(file) if piped else str(path)
    with av.open(target, "w", format=piped, options=muxer_options) as container:
        options = {"x264-params": f"{_X264}:{x264}".strip(":")} if codec == "libx264" else {}
        stream = container.add_stream(codec, rate=rate, options=options)
        stream.width, stream.height = draw(0).size
        stream.thread_count = 1
        configure(stream)
        if sound:
            _add_silence(container, sound)
        for index, tick in enumerate(ticks):
            frame = av.VideoFrame.from_image(draw(index))
            frame.pts, frame.time_base = tick, 1 / Fraction(rate)
            container.mux(stream.encode(frame))
        container.mux(stream.encode())
    if piped:
        path.write_bytes(file.getvalue())
    return path


def write_sound(path, cover=None):
    with av.open(str(path), "w", format="mp4") as container:
        if cover:
            stream = container.add_stream("png")
            (stream.width, stream.height), stream.pix_fmt = cover.size, "rgb24"
            stream.disposition = av.stream.Disposition.attached_pic
        _add_silence(container, 1)
        if cover:
            container.mux([*stream.encode(av.VideoFrame.from_image(cover)), *stream.encode()])
    return path


def _add_silence(container, seconds):
    stream = container.add_stream("aac", rate=_SAMPLE_RATE, layout="mono")
    samples = np.zeros((1, seconds * _SAMPLE_RATE), np.float32)
    frame = av.AudioFrame.from_ndarray(samples, format="fltp", layout="mono")
    frame.sample_rate, frame.pts = _SAMPLE_RATE, 0
    container.mux([*stream.encode(frame), *stream.encode()])

import contextlib
import io
import struct
import zlib

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image, ImageOps

from pipeline.vision.pictures import encode, picture
from primprep.vision.images import FORMATS, ImageFault, decode_rgb, probe_image


def mean_error(first, second):
    return np.abs(np.asarray(first, float) - np.asarray(second, float)).mean()


@pytest.mark.parametrize("file_format", FORMATS)
def test_every_format_is_probed_and_decoded(file_format):
    data = encode(picture(), file_format)
    assert probe_image(data) == (96, 64, 1)
    assert mean_error(decode_rgb(data), picture()) < 8


@pytest.mark.parametrize(
    ("mode", "file_format"),
    [("L", "JPEG"), ("CMYK", "JPEG"), ("CMYK", "TIFF"), ("P", "PNG"), ("LA", "PNG"), ("1", "PNG")],
)
def test_every_mode_gives_the_same_picture(mode, file_format):
    image = picture().convert(mode)
    decoded = decode_rgb(encode(image, file_format))
    assert decoded.mode == "RGB"
    assert mean_error(decoded, image.convert("RGB")) < 4


@pytest.mark.parametrize(
    ("file_format", "dtype"), [("PNG", "<u2"), ("TIFF", "<u2"), ("TIFF", ">u2")]
)
def test_sixteen_bits_are_scaled(file_format, dtype):
    image = Image.fromarray(np.array([[0, 200, 257 * 100, 65535]], dtype))
    assert np.asarray(decode_rgb(encode(image, file_format)))[0, :, 1].tolist() == [0, 1, 100, 255]


def test_transparent_pixels_are_white():
    image = Image.fromarray(np.uint8([[[9, 8, 7, 0], [9, 8, 7, 255]]]))
    assert np.asarray(decode_rgb(encode(image))).tolist() == [[[255, 255, 255], [9, 8, 7]]]


@pytest.mark.parametrize("file_format", ["JPEG", "PNG", "WEBP", "TIFF"])
@pytest.mark.parametrize("orientation", range(1, 9))
def test_orientation_is_reported_and_applied_only_when_asked(file_format, orientation):
    data = encode(picture(), file_format, orientation)
    assert probe_image(data) == (96, 64, orientation)
    assert mean_error(decode_rgb(data), picture()) < 8
    upright = ImageOps.exif_transpose(Image.open(io.BytesIO(data)))
    assert mean_error(decode_rgb(data, orientation), upright) == 0


def test_senseless_metadata_does_not_spoil_an_image():
    assert probe_image(encode(picture(), "JPEG", orientation=9)).orientation == 1
    assert probe_image(encode(picture(), "PNG", exif=b"Exif\0\0nonsense")).orientation == 1


@pytest.mark.parametrize(
    ("data", "reason"),
    [
        (b"", "empty"),
        (b"<html>Not found</html>", "not an image"),
        (encode(picture(), "PCX"), "not an image in a supported format"),
        (encode(picture().convert("F"), "TIFF"), "no defined range"),
    ],
    ids=["empty", "html", "pcx", "float"],
)
def test_other_files_are_refused(data, reason):
    with pytest.raises(ImageFault, match=reason):
        probe_image(data)


@pytest.mark.parametrize("file_format", FORMATS)
@pytest.mark.parametrize("kept", [0.5, 0.98])
def test_truncated_files_are_refused(file_format, kept):
    data = encode(picture(320, 240), file_format)
    with pytest.raises(ImageFault, match="corrupt"):
        probe_image(data[: int(len(data) * kept)])


@pytest.mark.parametrize("side", [9_000, 60_000])
def test_huge_images_are_refused_from_their_header(side):
    data = encode(picture())
    header = b"IHDR" + struct.pack(">II", side, side) + data[24:29]
    with pytest.raises(ImageFault, match="more than 80,000,000 pixels"):
        probe_image(data[:12] + header + struct.pack(">I", zlib.crc32(header)) + data[33:])


@pytest.mark.parametrize("file_format", FORMATS)
@given(place=st.integers(0, 700), byte=st.integers(0, 255))
def test_whatever_passes_the_probe_decodes_at_that_size(file_format, place, byte):
    damaged = bytearray(encode(picture(24, 16), file_format, orientation=6))
    damaged[place % len(damaged)] = byte
    facts = None
    with contextlib.suppress(ImageFault):
        facts = probe_image(bytes(damaged))
    assert facts is None or decode_rgb(bytes(damaged)).size == facts[:2]

"""Checking image files, and decoding them to 8-bit RGB."""

import io
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from typing import NamedTuple

import numpy as np
from PIL import ExifTags, Image, UnidentifiedImageError
from PIL.TiffImagePlugin import TiffImageFile

FORMATS = ("JPEG", "PNG", "WEBP", "BMP", "GIF", "TIFF")
MAX_PIXELS = 80_000_000

_TOO_LARGE = f"image has more than {MAX_PIXELS:,} pixels"
_UPRIGHT = {
    2: Image.Transpose.FLIP_LEFT_RIGHT,
    3: Image.Transpose.ROTATE_180,
    4: Image.Transpose.FLIP_TOP_BOTTOM,
    5: Image.Transpose.TRANSPOSE,
    6: Image.Transpose.ROTATE_270,
    7: Image.Transpose.TRANSVERSE,
    8: Image.Transpose.ROTATE_90,
}
_INVERSE_ORIENTATION = {6: 8, 8: 6}  # Each of the others is its own inverse.


class ImageFault(Exception):
    """A file is not a usable image. The message is a short reason, for the rejects table."""


class ImageFacts(NamedTuple):
    """The size of an image as stored, and the EXIF orientation (1 to 8) that its file asks for."""

    width: int
    height: int
    orientation: int


def probe_image(data: bytes) -> ImageFacts:
    """Decode an image to prove that `decode_rgb` can, or raise `ImageFault`."""
    with _opened(data) as image:
        image.verify()  # Decoding alone skips PNG's checksums.
    with _opened(data) as image:
        facts = ImageFacts(*_stored_size(image), _orientation(image))
        image.draft(None, (1, 1))  # A JPEG is still read to its end, at an eighth of the size.
        _to_rgb(image)
    return facts


def read_size(data: bytes) -> tuple[int, int]:
    """Width and height as stored, from the header alone."""
    with _opened(data) as image:
        return _stored_size(image)


def plain_format(data: bytes) -> tuple[str | None, tuple[int, int]]:
    """A file's format and size. The format is None if some readers would see another picture.

    Readers differ on EXIF orientations, transparent pixels and more than 8 bits.
    """
    with _opened(data) as image:
        is_plain = image.mode in ("RGB", "RGBA", "L") and _orientation(image) == 1
        if is_plain and image.has_transparency_data:
            is_plain = image.convert("RGBA").getchannel("A").getextrema() == (255, 255)
        return image.format if is_plain else None, image.size


def decode_rgb(data: bytes, orientation: int = 1) -> Image.Image:
    """The first frame in 8-bit RGB, rotated by `orientation`. The file's EXIF tag is ignored."""
    with _opened(data) as image:
        # Pillow turns a TIFF as it loads it, and no other format.
        applied = _orientation(image) if isinstance(image, TiffImageFile) else 1
        stored = _turn(_to_rgb(image), _INVERSE_ORIENTATION.get(applied, applied))
    return _turn(stored, orientation)


@contextmanager
def _opened(data: bytes) -> Iterator[Image.Image]:
    """Open an image without decoding it. Any error in the block becomes an `ImageFault`."""
    if not data:
        raise ImageFault("empty file")
    try:
        # Pillow warns of odd metadata and of large images, without naming the file.
        with (
            warnings.catch_warnings(action="ignore"),
            Image.open(io.BytesIO(data), formats=FORMATS) as image,
        ):
            if image.width * image.height > MAX_PIXELS:
                raise ImageFault(_TOO_LARGE)
            yield image
    except (ImageFault, MemoryError):
        raise
    except Image.DecompressionBombError as error:
        raise ImageFault(_TOO_LARGE) from error
    except UnidentifiedImageError as error:
        raise ImageFault(f"not an image in a supported format ({', '.join(FORMATS)})") from error
    except Exception as error:  # Pillow's parsers raise a dozen types on damaged input.
        raise ImageFault(f"corrupt image: {error}") from error


def _stored_size(image: Image.Image) -> tuple[int, int]:
    if isinstance(image, TiffImageFile):
        return image.tag_v2[ExifTags.Base.ImageWidth], image.tag_v2[ExifTags.Base.ImageLength]
    return image.size


def _orientation(image: Image.Image) -> int:
    if image.format == "PNG":
        # Its EXIF may come after the pixels. Load them here, where their errors are not ignored.
        image.load()
    try:
        orientation = image.getexif().get(ExifTags.Base.Orientation, 1)
    except Exception:  # Damaged metadata does not spoil the picture.
        return 1
    return int(orientation) if orientation in _UPRIGHT else 1


def _turn(image: Image.Image, orientation: int) -> Image.Image:
    return image if orientation == 1 else image.transpose(_UPRIGHT[orientation])


def _to_rgb(image: Image.Image) -> Image.Image:
    if image.mode in ("I", "F"):
        raise ImageFault("signed, 32-bit or floating-point pixels have no defined range")
    if image.mode.startswith("I;16"):
        image = _to_eight_bits(image)
    if image.has_transparency_data:
        # The colour stored under a transparent pixel is arbitrary, and no annotator saw it.
        rgba = image.convert("RGBA")
        image = Image.alpha_composite(Image.new("RGBA", rgba.size, "white"), rgba)
    return image.convert("RGB")


def _to_eight_bits(image: Image.Image) -> Image.Image:
    """Scale greyscale of more than 8 bits. Pillow's own conversion would clip it at 255."""
    bits = image.tag_v2[ExifTags.Base.BitsPerSample][0] if isinstance(image, TiffImageFile) else 16
    levels = np.linspace(0, 255, 2**bits).round().astype(np.uint8)
    return Image.fromarray(levels[np.asarray(image)])

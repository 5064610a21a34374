"""Prepare the pictures that a layer stores: images as their boxes see them, or a video's frames."""

import io
from collections.abc import Mapping
from functools import partial

import PIL.Image
import pyarrow as pa

from primprep.engine.backend import library_versions
from primprep.engine.results import Address
from primprep.engine.runner import Engine
from primprep.engine.stage import Stage
from primprep.stages.images import Image
from primprep.stages.videos import Clips
from primprep.vision.images import decode_rgb, plain_format
from primprep.vision.video import VideoFault

_EXTENSIONS = {"JPEG": "jpg", "PNG": "png", "WEBP": "webp"}
_JPEG_QUALITY = 92
# `data` is null where the file itself can be stored.
_IMAGES = pa.schema(
    [("extension", pa.string()), ("data", pa.large_binary()), ("scale", pa.list_(pa.float64()))]
)
_FRAMES = pa.schema([("frames", pa.list_(pa.large_binary())), ("fault", pa.string())])


def prepare_images(
    images: Mapping[str, Image], short_side: int | None, engine: Engine
) -> dict[str, Address]:
    stage: Stage[Image] = Stage(
        name="stored-images",
        version=1,
        compute=partial(_prepare_images, short_side),
        identify=lambda image: f"{image.file.digest} {image.orientation} {short_side}",
        partition_size=128,
        libraries=library_versions("pillow"),
    )
    return engine.run_keyed(stage, images)


def prepare_frames(
    clips: Mapping[str, Clips], short_side: int | None, engine: Engine
) -> dict[str, Address]:
    stage: Stage[Clips] = Stage(
        name="stored-frames",
        version=1,
        compute=partial(_prepare_frames, short_side),
        identify=lambda video: f"{video.identity()} {short_side}",
        partition_size=2,
        libraries=library_versions("pillow"),
    )
    return engine.run_keyed(stage, clips)


def _prepare_images(short_side: int | None, images: list[Image], _: None) -> pa.Table:
    rows = []
    for image in images:
        data = image.file.read()
        own_format, size = plain_format(data) if image.orientation == 1 else (None, (0, 0))
        if own_format in _EXTENSIONS and _shrunk(size, short_side) == size:
            rows.append({"extension": _EXTENSIONS[own_format], "scale": [1, 1]})
            continue
        picture = decode_rgb(data, image.orientation)
        small = _shrink(picture, short_side)
        # Only a picture that is shrunk, or that was a JPEG already, loses detail.
        new_format = "PNG" if small is picture and not data.startswith(b"\xff\xd8") else "JPEG"
        rows.append(
            {
                "extension": _EXTENSIONS[new_format],
                "data": _encode(small, new_format),
                "scale": [small.width / picture.width, small.height / picture.height],
            }
        )
    return pa.Table.from_pylist(rows, _IMAGES)


def _prepare_frames(short_side: int | None, videos: list[Clips], _: None) -> pa.Table:
    rows: list[dict[str, object]] = []
    for video in videos:
        try:
            images = (frame.image() for frame in video.frames())
            frames = [_encode(_shrink(image, short_side), "JPEG") for image in images]
            rows.append({"frames": frames})
        except VideoFault as fault:
            rows.append({"fault": str(fault)})
    return pa.Table.from_pylist(rows, _FRAMES)


def _shrunk(size: tuple[int, int], short_side: int | None) -> tuple[int, int]:
    scale = min(short_side / min(size), 1) if short_side else 1
    return round(size[0] * scale), round(size[1] * scale)


def _shrink(picture: PIL.Image.Image, short_side: int | None) -> PIL.Image.Image:
    size = _shrunk(picture.size, short_side)
    return picture if size == picture.size else picture.resize(size, PIL.Image.Resampling.BICUBIC)


def _encode(picture: PIL.Image.Image, file_format: str) -> bytes:
    file = io.BytesIO()
    picture.info = {}  # Its EXIF would ask readers to turn it again.
    picture.save(file, file_format, quality=_JPEG_QUALITY)
    return file.getvalue()

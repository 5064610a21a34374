"""Image files to oriented, resized uint8 tensors [3, height, width] on a device."""

import warnings
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import torch
from PIL import Image
from torch import Tensor
from torch.nn import functional

from primprep.vision.images import decode_rgb, read_header
from primprep.vision.regions import RegionRequest, Size, Sizing

UNCHANGED = Sizing(short_side=0, max_long_side=0, enlarge=False)

# One core decodes PNGs far more slowly than a GPU reads them. A CPU's batches hold one image.
_THREADS = 8
# The dimensions to flip for each EXIF orientation, after a transpose for 5 to 8.
_FLIPS = {2: (2,), 3: (1, 2), 4: (1,), 5: (), 6: (2,), 7: (1, 2), 8: (1,)}


def oriented_size(request: RegionRequest) -> Size:
    width, height, *_ = read_header(request.data)
    return Size(height, width) if request.orientation >= 5 else Size(width, height)


def decode_with_pillow(
    requests: Sequence[RegionRequest], device: torch.device, sizing: Sizing = UNCHANGED
) -> list[Tensor]:
    """The reference, which resizes exactly as Detectron2 does."""

    def decode(request: RegionRequest) -> Tensor:
        image = decode_rgb(request.data, request.orientation)
        resized = image.resize(sizing.apply(Size(*image.size)), Image.Resampling.BILINEAR)
        return torch.from_numpy(np.array(resized))

    # The threads interleave their own `catch_warnings`, so this one restores the filters.
    with warnings.catch_warnings(action="ignore"), ThreadPoolExecutor(_THREADS) as pool:
        images = list(pool.map(decode, requests))
    return [image.to(device, non_blocking=True).permute(2, 0, 1) for image in images]


def decode_on_device(
    requests: Sequence[RegionRequest], device: torch.device, sizing: Sizing = UNCHANGED
) -> list[Tensor]:
    """Decode JPEGs on the device (by nvJPEG, on a GPU), and leave the rest to Pillow."""
    jpegs = {n: request.data for n, request in enumerate(requests) if _is_plain_jpeg(request.data)}
    stored = _accepted_jpegs(list(jpegs.items()), device)
    others = [request for n, request in enumerate(requests) if n not in stored]
    from_pillow = iter(decode_with_pillow(others, device, sizing))
    return [
        _resize(_turn(stored[n], request.orientation), sizing) if n in stored else next(from_pillow)
        for n, request in enumerate(requests)
    ]


def _accepted_jpegs(files: list[tuple[int, bytes]], device: torch.device) -> dict[int, Tensor]:
    if not files:
        return {}
    numbers, data = zip(*files, strict=True)
    try:
        return dict(zip(numbers, _decode_jpegs(data, device), strict=True))
    except torch.OutOfMemoryError:
        raise
    except (RuntimeError, ImportError):
        if not (middle := len(files) // 2):
            return {}
    # The decoder does not say which file it refused, so the list is bisected.
    return _accepted_jpegs(files[:middle], device) | _accepted_jpegs(files[middle:], device)


def _is_plain_jpeg(data: bytes) -> bool:
    header = read_header(data)
    return header.format == "JPEG" and header.mode in ("RGB", "L")


def _decode_jpegs(files: Sequence[bytes], device: torch.device) -> list[Tensor]:
    # torchvision 0.29 deprecates its decoders: a release without them costs speed and no more.
    from torchvision.io import ImageReadMode, decode_jpeg

    encoded = [torch.frombuffer(bytearray(data), dtype=torch.uint8) for data in files]
    if device.type == "cuda":
        # nvJPEG writes on a stream of its own, into memory that queued work may not have left.
        torch.cuda.current_stream(device).synchronize()
    with warnings.catch_warnings(action="ignore", category=DeprecationWarning):
        return list(decode_jpeg(encoded, mode=ImageReadMode.RGB, device=device))


def _turn(image: Tensor, orientation: int) -> Tensor:
    if orientation == 1:
        return image
    return (image.mT if orientation >= 5 else image).flip(_FLIPS[orientation])


def _resize(image: Tensor, sizing: Sizing) -> Tensor:
    shape = sizing.apply(Size(image.shape[2], image.shape[1]))[::-1]
    if image.shape[1:] == shape:
        return image
    resized = functional.interpolate(image[None].float(), shape, mode="bilinear", antialias=True)
    return torch.round(resized[0]).to(torch.uint8)

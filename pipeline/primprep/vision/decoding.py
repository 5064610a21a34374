"""Image files to oriented, resized uint8 tensors [3, height, width] on a device."""

import warnings
from collections.abc import Sequence

import numpy as np
import torch
from PIL import Image
from torch import Tensor
from torch.nn import functional

from primprep.vision.images import decode_rgb, read_header
from primprep.vision.regions import RegionRequest, Size

# The dimensions to flip for each EXIF orientation, after a transpose for 5 to 8.
_FLIPS = {1: (), 2: (2,), 3: (1, 2), 4: (1,), 5: (), 6: (2,), 7: (1, 2), 8: (1,)}


def oriented_size(request: RegionRequest) -> Size:
    width, height, *_ = read_header(request.data)
    return Size(height, width) if request.orientation >= 5 else Size(width, height)


def decode_with_pillow(
    requests: Sequence[RegionRequest], size: Size, device: torch.device
) -> list[Tensor]:
    """The reference, which resizes exactly as Detectron2 does."""
    images = (decode_rgb(request.data, request.orientation) for request in requests)
    resized = (np.array(image.resize(size, Image.Resampling.BILINEAR)) for image in images)
    return [torch.from_numpy(pixels).to(device).permute(2, 0, 1) for pixels in resized]


def decode_on_device(
    requests: Sequence[RegionRequest], size: Size, device: torch.device
) -> list[Tensor]:
    """Decode JPEGs on the device (by nvJPEG, on a GPU), and leave the rest to Pillow."""
    if all(_is_plain_jpeg(request.data) for request in requests):
        try:
            images = _decode_jpegs([request.data for request in requests], device)
        except torch.OutOfMemoryError:
            raise
        except (RuntimeError, ImportError):
            pass  # The decoder does not say which file it refused, so the list is bisected.
        else:
            return [
                _resize(_turn(image, request.orientation), size)
                for image, request in zip(images, requests, strict=True)
            ]
    if len(requests) == 1:
        return decode_with_pillow(requests, size, device)
    middle = len(requests) // 2
    halves = requests[:middle], requests[middle:]
    return [image for half in halves for image in decode_on_device(half, size, device)]


def _is_plain_jpeg(data: bytes) -> bool:
    header = read_header(data)
    return header.format == "JPEG" and header.mode in ("RGB", "L")


def _decode_jpegs(files: Sequence[bytes], device: torch.device) -> list[Tensor]:
    # torchvision 0.29 deprecates its decoders: a release without them costs speed and no more.
    from torchvision.io import ImageReadMode, decode_jpeg

    encoded = [torch.frombuffer(bytearray(data), dtype=torch.uint8) for data in files]
    with warnings.catch_warnings(action="ignore", category=DeprecationWarning):
        return list(decode_jpeg(encoded, mode=ImageReadMode.RGB, device=device))


def _turn(image: Tensor, orientation: int) -> Tensor:
    return (image.mT if orientation >= 5 else image).flip(_FLIPS[orientation])


def _resize(image: Tensor, size: Size) -> Tensor:
    shape = (size.height, size.width)
    if image.shape[1:] == shape:
        return image
    resized = functional.interpolate(image[None].float(), shape, mode="bilinear", antialias=True)
    return torch.round(resized[0]).to(torch.uint8)

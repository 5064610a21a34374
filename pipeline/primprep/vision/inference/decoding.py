"""Decoding an image into a tensor.

Pillow decodes every image, so a GPU sees the same pixels as a CPU. nvJPEG would not: it treats
the colour of 4:2:0 JPEGs differently, which shows in small crops.
"""

import numpy as np
import torch
from PIL import Image
from torch import Tensor

from primprep.vision.images import decode_rgb, read_size
from primprep.vision.regions import RegionRequest, Size, Sizing

UNCHANGED = Sizing(short_side=0, max_long_side=0, enlarge=False)


def oriented_size(request: RegionRequest) -> Size:
    width, height = read_size(request.data)
    return Size(height, width) if request.orientation >= 5 else Size(width, height)


def decode(request: RegionRequest, device: torch.device, sizing: Sizing = UNCHANGED) -> Tensor:
    """uint8 [height, width, 3], ready to be copied to `device`. It resizes as Detectron2 does."""
    image = decode_rgb(request.data, request.orientation)
    resized = image.resize(sizing.apply(Size(*image.size)), Image.Resampling.BILINEAR)
    pixels = torch.from_numpy(np.array(resized))
    return pixels.pin_memory() if device.type == "cuda" else pixels


def to_device(pixels: Tensor, device: torch.device) -> Tensor:
    """A decoded image as [3, height, width]."""
    return pixels.to(device, non_blocking=True).permute(2, 0, 1)

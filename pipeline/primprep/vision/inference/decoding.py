"""Preparing pictures on the CPU's cores, ahead of the model that reads them.

Pillow decodes every image, so a GPU sees the same pixels as a CPU. nvJPEG would not: it treats
the colour of 4:2:0 JPEGs differently, which shows in small crops.
"""

import warnings
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Executor, Future, ThreadPoolExecutor
from contextlib import contextmanager
from typing import TypeVar

import numpy as np
import torch
from PIL import Image
from torch import Tensor

from primprep.vision.images import decode_rgb, read_size
from primprep.vision.regions import RegionRequest, Size, Sizing

Input = TypeVar("Input")
Output = TypeVar("Output")

UNCHANGED = Sizing(short_side=0, max_long_side=0, enlarge=False)

_THREADS = 8
_PICTURES_AHEAD = 64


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


@contextmanager
def prepared_ahead(
    prepare: Callable[[Input], Output], inputs: Iterable[Input], device: torch.device
) -> Iterator[Iterator[Output]]:
    """Like `map`, but run ahead in threads for a GPU. On a CPU, the workers use every core."""
    if device.type == "cpu":
        yield map(prepare, inputs)
        return
    # The threads call `catch_warnings`, which is not thread-safe. This one restores the filters.
    with warnings.catch_warnings(action="ignore"), ThreadPoolExecutor(_THREADS) as pool:
        yield _bounded_map(pool, prepare, inputs)


def _bounded_map(
    pool: Executor, function: Callable[[Input], Output], inputs: Iterable[Input]
) -> Iterator[Output]:
    pending: deque[Future[Output]] = deque()
    for each in inputs:
        pending.append(pool.submit(function, each))
        if len(pending) > _PICTURES_AHEAD:
            yield pending.popleft().result()
    while pending:
        yield pending.popleft().result()

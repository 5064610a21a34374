"""A model's crop, resize and centre crop for many boxes at once, on any device.

Pillow's antialiased bicubic resize is linear along each axis, so a crop is two matrix products
with the whole image. RoIAlign would be simpler, but is another filter.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import torch
from torch import Tensor

from primprep.vision.inference.cropping import limit_aspect_ratio, touched_pixels

_FILTER_RADIUS = 2

Box = Sequence[float]


class _Axis(NamedTuple):
    """One axis of a crop: take `length` pixels from `start`, scale them to `resized` pixels, and
    skip the first `skipped` of those."""

    start: int
    length: int
    resized: int
    skipped: int


@dataclass(frozen=True)
class Resampler:
    side: int
    short_side: int | None
    """The shorter side's length before the centre crop. None squashes the box into a square."""
    mean: Sequence[float]
    std: Sequence[float]
    centres_down: bool = False
    """transformers rounds the centre's offset down, and torchvision to the nearest pixel."""
    dtype: torch.dtype = torch.float16
    """The type of the matrix products. bfloat16 is too coarse for sums of 8-bit pixels."""

    def __call__(self, images: Sequence[Tensor], boxes: Sequence[Sequence[Box]]) -> Tensor:
        """Normalised [boxes, 3, side, side], from uint8 images and the boxes of each."""
        device = images[0].device
        axes = [
            self._axes(box, image.shape[2], image.shape[1])
            for image, its_boxes in zip(images, boxes, strict=True)
            for box in its_boxes
        ]
        sources, weights = (part.split(list(map(len, boxes))) for part in self._taps(axes, device))
        crops = torch.cat(list(map(self._resample, images, sources, weights)))
        mean, std = torch.tensor([self.mean, self.std]).to(device, non_blocking=True) * 255
        return crops.float().sub_(mean[:, None, None]).div_(std[:, None, None])

    def _axes(self, box: Box, width: int, height: int) -> tuple[_Axis, _Axis]:
        pixels = touched_pixels(box, width, height)
        left, top, right, bottom = limit_aspect_ratio(*pixels) if self.short_side else pixels
        shorter = min(right - left, bottom - top)

        def axis(start: int, length: int) -> _Axis:
            resized = self.short_side * length // shorter if self.short_side else self.side
            spare = resized - self.side
            return _Axis(
                start, length, resized, spare // 2 if self.centres_down else round(spare / 2)
            )

        return axis(left, right - left), axis(top, bottom - top)

    def _taps(self, axes: list[tuple[_Axis, _Axis]], device: torch.device) -> tuple[Tensor, Tensor]:
        """The source pixels and weights of each output column and row: [boxes, 2, side, taps]."""
        most_shrinking = max(axis.length / axis.resized for both in axes for axis in both)
        taps = 2 * math.ceil(_FILTER_RADIUS * max(most_shrinking, 1)) + 1
        table = torch.tensor(axes, dtype=torch.int32).to(device, non_blocking=True)
        start, length, resized, skipped = table[:, :, None, None].unbind(4)
        scale = length / resized
        stretch = scale.clamp(min=1)
        centres = (torch.arange(self.side, device=device)[:, None] + skipped + 0.5) * scale
        first = (centres - _FILTER_RADIUS * stretch + 0.5).long().clamp(min=0)
        sources = first + torch.arange(taps, device=device)
        weights = _cubic((sources + 0.5 - centres) / stretch) * (sources < length)
        weights /= weights.sum(3, keepdim=True)
        return start + sources.minimum(length - 1), weights.to(self.dtype)

    def _resample(self, image: Tensor, sources: Tensor, weights: Tensor) -> Tensor:
        """Resize horizontally and then vertically. Like Pillow, round to 8 bits after each pass."""
        _, height, width = image.shape
        across, down = (
            weights.new_zeros(len(weights), self.side, size).scatter_add_(
                2, sources[:, axis], weights[:, axis]
            )
            for axis, size in enumerate((width, height))
        )
        columns = across @ image.to(self.dtype).flatten(0, 1).T
        crops = _as_levels(columns).view(len(weights), -1, height) @ down.mT
        return _as_levels(crops).view(-1, self.side, 3, self.side).permute(0, 2, 3, 1)


def _cubic(distances: Tensor) -> Tensor:
    """Keys's kernel with a = -0.5."""
    x = distances.abs().clamp(max=_FILTER_RADIUS)
    return torch.where(x < 1, (1.5 * x - 2.5) * x * x + 1, ((2.5 - 0.5 * x) * x - 4) * x + 2)


def _as_levels(values: Tensor) -> Tensor:
    return values.round_().clamp_(0, 255)

"""A convolution by FFT, for kernels about as large as the maps that they slide over."""

from functools import partial

import torch
from torch import Tensor
from torch.utils.checkpoint import checkpoint

_SMALL_PRIMES = 2**10 * 3**6 * 5**4
# At the paper's size the kernels' spectra take 2 GB a layer, and more on a long video.
_MOST_SPECTRUM_VALUES = 2**25


def fourier_convolution(grid: Tensor, weight: Tensor, bias: Tensor) -> Tensor:
    """`conv2d` with an odd kernel and "same" padding, in the weights' precision."""
    height, width = grid.shape[2:]
    radius = weight.shape[2] // 2
    # An FFT convolution wraps around. Padding by the radius keeps that out of the result.
    shape = [_quick_length(max(side, radius + 1) + radius) for side in (height, width)]
    with torch.autocast(grid.device.type, enabled=False):
        maps = torch.fft.rfft2(grid.to(weight.dtype), shape).permute(2, 3, 0, 1).contiguous()
        parts = weight.split(max(1, _MOST_SPECTRUM_VALUES // maps[:, :, 0].numel()))
        product = partial(checkpoint, _product, use_reentrant=False) if parts[1:] else _product
        spectra = torch.cat([product(maps, part, shape) for part in parts], dim=3)
        full: Tensor = torch.fft.irfft2(spectra.permute(2, 3, 0, 1), shape)
    return full[:, :, radius : radius + height, radius : radius + width] + bias[:, None, None]


def _product(maps: Tensor, weight: Tensor, shape: list[int]) -> Tensor:
    """Multiply spectra. Both `maps` and the result are [rows, columns, items, channels]."""
    kernels: Tensor = torch.fft.rfft2(weight.flip(2, 3), shape)
    return maps @ kernels.permute(2, 3, 1, 0).contiguous()


def _quick_length(least: int) -> int:
    """The next length with only small prime factors, for which the FFT is fast."""
    return next((n for n in range(least, 2 * least) if _SMALL_PRIMES % n == 0), least)

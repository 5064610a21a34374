"""A feature for every candidate moment, from a chain of steps that each lengthen the moments."""

from collections.abc import Iterator
from typing import NamedTuple

import torch
from torch import Tensor, nn


class _Step(NamedTuple):
    kernel: int
    stride: int
    length: int
    """The length of the moments that the step gives, in clips."""
    spacing: int
    """The distance between their starts."""


class MomentFeatures(nn.Module):
    """Moments of up to `anchors` clips start at every clip. Longer ones are sparser.

    Each doubling of the length doubles the spacing of starts and of lengths. For example,
    `longest=64` and `anchors=16` give stages of 16, 8 and 8 lengths. A moment's feature is the
    maximum over its clips. With `convolve`, it comes from one linear convolution for each step.
    """

    def __init__(self, width: int, longest: int, anchors: int, convolve: bool = False) -> None:
        super().__init__()
        self._steps = list(_steps(longest, anchors))
        self.chain = nn.ModuleList(
            nn.Conv1d(width, width, kernel, stride) if convolve else nn.MaxPool1d(kernel, stride)
            for kernel, stride, _, _ in self._steps
        )

    def spans(self, clips: int) -> list[tuple[int, int]]:
        """Each moment's start and end in a video of `clips` clips, in the order of `forward`."""
        return [
            (start, start + step.length)
            for step in self._steps
            for start in range(0, clips - step.length + 1, step.spacing)
        ]

    def forward(self, clips: Tensor) -> Tensor:
        """[items, clips, width] to [items, moments, width]."""
        by_length = [clips.mT]
        for step, lengthen in zip(self._steps, self.chain, strict=True):
            if step.length <= clips.shape[1]:
                by_length.append(lengthen(by_length[-1]))
        return torch.cat([moments.mT for moments in by_length[1:]], 1)


def _steps(longest: int, anchors: int) -> Iterator[_Step]:
    step = _Step(kernel=1, stride=1, length=1, spacing=1)
    while step.length <= longest:
        yield step
        opens_stage = step.length == anchors * step.spacing
        kernel, stride = (3, 2) if opens_stage else (2, 1)
        spacing = step.spacing * stride
        step = _Step(kernel, stride, step.length + spacing, spacing)

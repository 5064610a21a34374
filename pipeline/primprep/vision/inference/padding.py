"""Batch images of different sizes, so that each gets the features that it would get alone.

A convolution reads zeros past an image's edge, so the padding is set to zero again before every
layer that reads neighbouring cells. RoIAlign reads the edge's own values there instead.
"""

from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from functools import cache

import torch
from torch import Tensor, nn

from primprep.vision.regions import Size

_CELLWISE = (nn.Identity, nn.ReLU, nn.BatchNorm2d)


def neighbour_readers(backbone: nn.Module) -> list[nn.Module]:
    """The convolutions and max-pools that read neighbouring cells.

    Empty if the backbone has a layer that padding could affect in another way, such as an average.
    """
    layers = [
        module
        for module in backbone.modules()
        if not list(module.children()) or list(module.parameters(recurse=False))
    ]
    sliding = [layer for layer in layers if isinstance(layer, nn.Conv2d | nn.MaxPool2d)]
    if not all(type(layer) in _CELLWISE for layer in set(layers).difference(sliding)):
        return []
    return [layer for layer in sliding if layer.kernel_size != (1, 1)]


class Padding:
    """The padding of images that sit at the top left of a shared canvas.

    Every stride of the network must divide the sides of the canvas.
    """

    def __init__(self, sizes: Sequence[Size], canvas: Size, device: torch.device) -> None:
        self._last_pixels = torch.tensor(sizes).to(device, non_blocking=True) - 1
        self._canvas = canvas

    @contextmanager
    def zeroed_before(self, layers: Sequence[nn.Module]) -> Iterator[None]:
        @cache
        def outside(height: int, width: int) -> Tensor:
            rows, columns = self._nearest_cells(height, width)
            below = rows < torch.arange(height, device=rows.device)
            beside = columns < torch.arange(width, device=rows.device)
            return below[:, None, :, None] | beside[:, None, None, :]

        def zero(_: nn.Module, inputs: tuple[Tensor, ...]) -> None:
            inputs[0].masked_fill_(outside(*inputs[0].shape[2:]), 0)

        with ExitStack() as hooks:
            for layer in layers:
                hooks.enter_context(layer.register_forward_pre_hook(zero))
            yield

    def with_edges_repeated(self, maps: Tensor) -> Tensor:
        rows, columns = self._nearest_cells(*maps.shape[2:])
        images = torch.arange(len(maps), device=maps.device)[:, None, None]
        return maps[images, :, rows[:, :, None], columns[:, None, :]].permute(0, 3, 1, 2)

    def _nearest_cells(self, height: int, width: int) -> tuple[Tensor, Tensor]:
        """The row and column indices of a feature map, clamped to each image's own extent."""
        last_column, last_row = (self._last_pixels // (self._canvas.width // width)).split(1, 1)
        rows, columns = (torch.arange(side, device=last_row.device) for side in (height, width))
        return rows.minimum(last_row), columns.minimum(last_column)

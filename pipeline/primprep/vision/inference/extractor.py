"""Runs any region network over images of any size, in bounded memory, on a CPU or a GPU."""

from abc import ABC, abstractmethod
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import chain, islice
from typing import Generic, TypeVar

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor, nn
from torch.nn import functional

from primprep.vision.ahead import prepared_ahead
from primprep.vision.inference.batches import in_fitting_batches
from primprep.vision.inference.decoding import decode, oriented_size, to_device
from primprep.vision.inference.numerics import autocast, inference_kernels, require_finite
from primprep.vision.inference.padding import Padding
from primprep.vision.regions import RegionRequest, Size, Sizing

Result = TypeVar("Result")


class RegionNetwork(nn.Module, ABC):
    """A backbone that runs once on an image, and a head that runs on each of its regions."""

    pixel_mean: Tensor
    pixel_std: Tensor
    width: int
    size_divisibility: int = 1
    neighbour_readers: Sequence[nn.Module] = ()
    """The layers that read neighbouring cells. If they are listed, images of different sizes can
    share a batch (see padding.py)."""

    def __init__(self, mean: Sequence[float], std: Sequence[float], *, bgr: bool = False) -> None:
        """`mean` and `std` are on a scale of 0 to 255, in the network's own channel order."""
        super().__init__()
        self.bgr = bgr
        self.register_buffer("pixel_mean", torch.tensor(mean).view(-1, 1, 1), persistent=False)
        self.register_buffer("pixel_std", torch.tensor(std).view(-1, 1, 1), persistent=False)

    def prepare(self, rgb: Tensor) -> Tensor:
        """Normalise a uint8 batch, and pad it as far as the backbone's strides require."""
        pixels = ((rgb.flip(1) if self.bgr else rgb).float() - self.pixel_mean) / self.pixel_std
        bottom, right = (-side % self.size_divisibility for side in pixels.shape[2:])
        return functional.pad(pixels, (0, right, 0, bottom))

    @abstractmethod
    def feature_maps(self, pixels: Tensor) -> list[Tensor]:
        """The maps that regions are pooled from."""

    @abstractmethod
    def pool(self, maps: list[Tensor], boxes: list[Tensor]) -> Tensor:
        """A fixed-size map for each box, given a tensor of boxes for each image."""

    @abstractmethod
    def head(self, pooled: Tensor) -> Tensor:
        """[regions, width] from the pooled maps."""


@dataclass(frozen=True)
class Batching:
    """How many images go through the backbone at once, and how many regions through the head."""

    images: int
    regions: int
    canvas_step: int = 0
    """Pad each side to a multiple of this, so that more images can share a batch. 0 is off."""

    def halved(self) -> "Batching":
        return replace(self, images=max(1, self.images // 2), regions=max(1, self.regions // 2))


# With one image in a batch, its features do not depend on the other images, even by rounding.
CPU_BATCHING = Batching(images=1, regions=32)
GPU_BATCHING = Batching(images=32, regions=512, canvas_step=64)


class BatchedRunner(ABC, Generic[Result]):
    def __init__(self, network: RegionNetwork, sizing: Sizing, device: str, precision: str) -> None:
        self.device = torch.device(device)
        self.network = network.eval().to(self.device, memory_format=torch.channels_last)  # type: ignore[call-overload]
        self.sizing = sizing
        self.precision = precision
        self.batching = GPU_BATCHING if self.device.type == "cuda" else CPU_BATCHING

    @abstractmethod
    def _forward(
        self, pixels: Tensor, requests: Sequence[RegionRequest], size: Size
    ) -> list[Result]:
        """A result for each request, from their prepared pixels and their `_canvas`."""

    def _canvas(self, size: Size) -> Size:
        """What an image of this size is padded to, before any padding of the network's own."""
        return size

    def _resized(self, request: RegionRequest) -> Size:
        return self.sizing.apply(oriented_size(request))

    def _in_batches(self, requests: Sequence[RegionRequest]) -> list[Result]:
        by_size: dict[Size, list[int]] = defaultdict(list)
        for index, request in enumerate(requests):
            by_size[self._canvas(self._resized(request))].append(index)

        def decoded(index: int) -> tuple[RegionRequest, Tensor]:
            return requests[index], decode(requests[index], self.device, self.sizing)

        finished: dict[int, Result] = {}
        on_gpu = self.device.type == "cuda"
        with prepared_ahead(decoded, chain(*by_size.values()), on_gpu) as images:
            for size, indices in by_size.items():
                batches = in_fitting_batches(
                    islice(images, len(indices)),
                    partial(self._run, size=size),
                    size=lambda: self.batching.images,
                    shrink=self._halve_batches,
                    smallest_batch=f"one image of {size.width} x {size.height} pixels",
                )
                finished.update(zip(indices, chain.from_iterable(batches), strict=True))
        return [finished[index] for index in range(len(requests))]

    def _halve_batches(self, _: int) -> bool:
        before, self.batching = self.batching, self.batching.halved()
        return self.batching != before

    @torch.inference_mode()
    def _run(self, decoded: list[tuple[RegionRequest, Tensor]], size: Size) -> list[Result]:
        requests = [request for request, _ in decoded]
        images = [to_device(image, self.device) for _, image in decoded]
        batch = images[0].new_zeros(len(images), 3, size.height, size.width)
        for canvas, image in zip(batch, images, strict=True):
            canvas[:, : image.shape[1], : image.shape[2]] = image
        pixels = self.network.prepare(batch)
        with inference_kernels():
            return self._forward(_channels_last(pixels), requests, size)

    def _region_features(self, maps: list[Tensor], boxes: Tensor, counts: list[int]) -> Tensor:
        """[boxes, width], where `counts` says how many of the boxes each image has."""
        # RoIAlign wants boxes and maps of one type, and bf16 would move a box by up to 4 pixels.
        maps = [level.float().contiguous() for level in maps]
        image_of_box = np.repeat(np.arange(len(counts)), counts)
        features = torch.empty(len(boxes), self.network.width, device=self.device)
        for start in range(0, len(boxes), self.batching.regions):
            chunk = slice(start, start + self.batching.regions)
            per_image = np.bincount(image_of_box[chunk], minlength=len(counts)).tolist()
            pooled = self.network.pool(maps, list(boxes[chunk].split(per_image)))
            with autocast(self.device, self.precision):
                features[chunk] = self.network.head(_channels_last(pooled))
        require_finite(features, "The region features", self.precision)
        return features


class BatchedExtractor(BatchedRunner[NDArray[np.float32]]):
    def extract(self, requests: Sequence[RegionRequest]) -> list[NDArray[np.float32]]:
        return self._in_batches(requests)

    def _canvas(self, size: Size) -> Size:
        if not (step := self.batching.canvas_step) or not self.network.neighbour_readers:
            return size
        return Size(*(side + -side % step for side in size))

    def _forward(
        self, pixels: Tensor, requests: Sequence[RegionRequest], size: Size
    ) -> list[NDArray[np.float32]]:
        sizes = list(map(self._resized, requests))
        with autocast(self.device, self.precision):
            if set(sizes) == {size}:
                maps = self.network.feature_maps(pixels)
            else:
                padding = Padding(sizes, size, self.device)
                with padding.zeroed_before(self.network.neighbour_readers):
                    maps = list(map(padding.with_edges_repeated, self.network.feature_maps(pixels)))
        counts = [len(request.boxes) for request in requests]
        boxes = np.concatenate(list(map(_scaled_boxes, requests, sizes)))
        features = self._region_features(maps, torch.from_numpy(boxes).to(self.device), counts)
        return [rows.numpy() for rows in features.cpu().split(counts)]


def _scaled_boxes(request: RegionRequest, size: Size) -> NDArray[np.float32]:
    scale = np.tile(np.divide(size, oriented_size(request)), 2)
    return np.asarray(request.boxes * scale, dtype=np.float32)


def _channels_last(batch: Tensor) -> Tensor:
    return batch.contiguous(memory_format=torch.channels_last)

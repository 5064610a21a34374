"""Embeds crops and whole pictures with any image tower, in batches, on a CPU or a GPU."""

import math
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import accumulate, chain, groupby, pairwise
from typing import Any, TypeVar

import numpy as np
import torch
from numpy.typing import NDArray
from PIL.Image import Image
from torch import Tensor
from torch.nn import functional

from primprep.vision.ahead import prepared_ahead
from primprep.vision.inference.batches import in_fitting_batches
from primprep.vision.inference.cropping import crops_of, limit_aspect_ratio
from primprep.vision.inference.decoding import decode, oriented_size, to_device
from primprep.vision.inference.numerics import (
    autocast,
    cast_linear_layers,
    inference_kernels,
    require_finite,
)
from primprep.vision.inference.resampling import Box, Resampler
from primprep.vision.regions import RegionRequest

CPU_BATCH, GPU_BATCH = 16, 1024
# A batch holds the whole image of each of its crops, in pinned memory and on the GPU.
_MOST_PIXELS_HELD = 250_000_000

Tower = Callable[[Tensor], Tensor]
Input = TypeVar("Input")


@dataclass(frozen=True)
class ImageModel:
    """A loaded model, with its own library's preprocessing."""

    model: Any
    """A module whose `encode_image` turns [pictures, 3, height, width] into [pictures, width]."""
    width: int
    preprocess: Callable[[Image], Tensor]
    keeps_centre: bool
    """Whether `preprocess` cuts the ends off a long picture."""
    resampler: Resampler | None
    """The same preprocessing for a GPU, if it is of a kind that can run there."""


class BatchedEmbedder:
    unit_length = False

    def __init__(self, loaded: ImageModel, device: str, precision: str) -> None:
        self.loaded = loaded
        self.device = torch.device(device)
        self.precision = precision
        cast_linear_layers(loaded.model, precision)
        self.model = loaded.model.eval().to(self.device)
        self.on_gpu = self.device.type == "cuda"
        self.batch_size = GPU_BATCH if self.on_gpu else CPU_BATCH
        # Resize on the GPU, as Pillow would keep it waiting. In fp32, keep the library's own
        # preprocessing, so that the result is the library's on every device.
        self.resampler = loaded.resampler if self.on_gpu and precision != "fp32" else None

    def extract(self, requests: Sequence[RegionRequest]) -> list[NDArray[np.float32]]:
        """[boxes, width] for each request."""
        if self.resampler:
            rows = np.concatenate(list(map(self._embed_resampled, _groups_that_fit(requests))))
        else:
            with (
                prepared_ahead(crops_of, requests, self.on_gpu) as crops,
                prepared_ahead(self.prepare, chain.from_iterable(crops), self.on_gpu) as pixels,
            ):
                rows = self._embed(self.model.encode_image, pixels, torch.stack, fill=True)
        bounds = accumulate((len(request.boxes) for request in requests), initial=0)
        return [rows[start:end] for start, end in pairwise(bounds)]

    def embed_pictures(self, pictures: Iterable[Image]) -> NDArray[np.float32]:
        """[pictures, width]. Rounding can vary with the batch, so pass a video's frames at once."""
        with prepared_ahead(self.prepare, pictures, self.on_gpu) as pixels:
            return self.run_prepared(pixels)

    def run_prepared(self, pixels: Iterable[Tensor]) -> NDArray[np.float32]:
        return self._embed(self.model.encode_image, pixels, torch.stack)

    def prepare(self, picture: Image) -> Tensor:
        if self.loaded.keeps_centre:
            picture = picture.crop(limit_aspect_ratio(0, 0, *picture.size))
        return self.loaded.preprocess(picture)

    def _embed_resampled(self, requests: Sequence[RegionRequest]) -> NDArray[np.float32]:
        with prepared_ahead(partial(decode, device=self.device), requests, self.on_gpu) as images:
            boxes = (
                (image, box)
                for image, request in zip(images, requests, strict=True)
                for box in request.boxes.tolist()
            )
            return self._embed(self.model.encode_image, boxes, self._resampled)

    def _resampled(self, boxes: list[tuple[Tensor, Box]]) -> Tensor:
        assert self.resampler
        by_image = [list(group) for _, group in groupby(boxes, key=lambda pair: id(pair[0]))]
        images = [to_device(group[0][0], self.device) for group in by_image]
        return self.resampler(images, [[box for _, box in group] for group in by_image])

    @torch.inference_mode()
    def _embed(
        self,
        tower: Tower,
        inputs: Iterable[Input],
        collate: Callable[[list[Input]], Tensor],
        fill: bool = False,
    ) -> NDArray[np.float32]:
        """Run `tower` on the inputs, in batches.

        In half precision on a CPU, `fill` pads the last batch to full size with repeated inputs.
        Rounding depends on a batch's shape, by 1e-3 in bf16. With a constant shape, an input's
        embedding does not depend on the other inputs.
        """
        fill = fill and self.device.type == "cpu" and self.precision != "fp32"
        parts = in_fitting_batches(
            inputs,
            lambda batch: self._run(tower, collate(batch), fill),
            size=lambda: self.batch_size,
            shrink=self._halve,
            smallest_batch="the model to read one picture or text",
        )
        # Nothing is read back before the end, so a GPU works while the next batch is prepared.
        rows = torch.cat([torch.empty(0, self.loaded.width, device=self.device), *parts])
        if self.unit_length:
            rows = functional.normalize(rows, dim=1)
        require_finite(rows.half(), "The embeddings", self.precision)  # Shards hold float16.
        return rows.cpu().numpy()

    def _halve(self, failed_size: int) -> bool:
        self.batch_size = max(1, failed_size // 2)
        return failed_size > 1

    def _run(self, tower: Tower, batch: Tensor, fill: bool) -> Tensor:
        count = len(batch)
        if fill and count < self.batch_size:
            batch = batch[torch.arange(self.batch_size) % count]
        with inference_kernels(), autocast(self.device, self.precision):
            # A copy: a tower may return a view of all its tokens, which would be kept alive.
            return tower(batch.to(self.device))[:count].to(torch.float32, copy=True)


def _groups_that_fit(requests: Sequence[RegionRequest]) -> Iterator[list[RegionRequest]]:
    """Split the requests into groups whose images together stay within `_MOST_PIXELS_HELD`."""
    run: list[RegionRequest] = []
    held = 0
    for request in requests:
        pixels = math.prod(oriented_size(request))
        if run and held + pixels > _MOST_PIXELS_HELD:
            yield run
            run, held = [], 0
        run.append(request)
        held += pixels
    yield run

"""Embeds crops, frames and texts with an open_clip model, in batches, on a CPU or a GPU."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import accumulate, groupby, pairwise
from operator import itemgetter
from textwrap import shorten
from typing import TypeVar

import numpy as np
import torch
from numpy.typing import NDArray
from PIL.Image import Image
from torch import Tensor
from torch.nn import functional

from primprep.scoring.clip_crops import crop_box, without_far_ends
from primprep.scoring.clip_loading import LoadedClip
from primprep.scoring.clip_resampling import Box, Resampler
from primprep.vision.batches import in_fitting_batches
from primprep.vision.decoding import decode_on_device
from primprep.vision.images import decode_rgb
from primprep.vision.precision import autocast, exact_convolutions, require_finite
from primprep.vision.regions import RegionRequest
from primschema.support.console import warn

CPU_BATCH, GPU_BATCH = 16, 1024

Tower = Callable[[Tensor], Tensor]
Input = TypeVar("Input")


class ClipEncoder:
    def __init__(self, clip: LoadedClip, device: str, precision: str) -> None:
        self.clip = clip
        self.device = torch.device(device)
        self.model = clip.model.to(self.device)
        self.precision = precision
        self.batch_size = GPU_BATCH if self.device.type == "cuda" else CPU_BATCH
        # Pillow would keep a GPU waiting. fp32 stays the library's own result on every device.
        on_device = self.device.type == "cuda" and precision != "fp32"
        self.resampler = Resampler.like(self.model.visual.preprocess_cfg) if on_device else None

    def embed_crops(self, requests: Sequence[RegionRequest]) -> list[NDArray[np.float32]]:
        if self.resampler:
            boxes = ((request, box) for request in requests for box in request.boxes.tolist())
            rows = self._embed(self.model.encode_image, boxes, self._resampled)
        else:
            rows = self.embed_pictures(crop for request in requests for crop in _crops(request))
        bounds = accumulate((len(request.boxes) for request in requests), initial=0)
        return [rows[start:end] for start, end in pairwise(bounds)]

    def embed_pictures(self, pictures: Iterable[Image]) -> NDArray[np.float32]:
        return self._embed(self.model.encode_image, map(self._pixels, pictures), torch.stack)

    def embed_texts(self, texts: Sequence[str]) -> NDArray[np.float32]:
        # Shortest first, so that a batch's texts end together and little padding is left.
        lengths = [len(self.clip.tokenizer.encode(text, add_special_tokens=True)) for text in texts]
        order = np.argsort(lengths, kind="stable")
        limit = self.clip.tokenizer.context_length
        if cut := [text for text, length in zip(texts, lengths, strict=True) if length > limit]:
            warn(
                f"CLIP reads only the first {limit} tokens of a text. Texts cut short: "
                f"{len(cut):,}, such as {shorten(cut[0], 60)!r}."
            )
        tokens = (self.clip.tokenizer([texts[index]])[0] for index in order)
        return self._embed(self._encode_tokens, tokens, torch.stack)[np.argsort(order)]

    def _pixels(self, picture: Image) -> Tensor:
        if self.model.visual.preprocess_cfg["resize_mode"] == "shortest":
            picture = picture.crop(without_far_ends(0, 0, *picture.size))
        return self.clip.preprocess(picture)

    def _resampled(self, boxes: list[tuple[RegionRequest, Box]]) -> Tensor:
        assert self.resampler
        by_image = [list(group) for _, group in groupby(boxes, key=lambda pair: id(pair[0]))]
        images = decode_on_device([group[0][0] for group in by_image], self.device)
        return self.resampler(images, [list(map(itemgetter(1), group)) for group in by_image])

    def _encode_tokens(self, tokens: Tensor) -> Tensor:
        if self.clip.ignores_padding:
            end_of_text = tokens.argmax(dim=1)
            tokens = tokens[:, : int(end_of_text.max()) + 1]
        embeddings: Tensor = self.model.encode_text(tokens)
        return embeddings

    @torch.inference_mode()
    def _embed(
        self, tower: Tower, inputs: Iterator[Input], collate: Callable[[list[Input]], Tensor]
    ) -> NDArray[np.float32]:
        parts = in_fitting_batches(
            inputs,
            lambda batch: self._run(tower, collate(batch)),
            size=lambda: self.batch_size,
            shrink=self._halve,
            least="CLIP to read one picture or text",
        )
        # Nothing is read back before the end, so a GPU works while Pillow prepares the next batch.
        embeddings = torch.cat([torch.empty(0, self.clip.width, device=self.device), *parts])
        require_finite(embeddings, "CLIP's embeddings", self.precision)
        return functional.normalize(embeddings, dim=1).cpu().numpy()

    def _halve(self, failed_size: int) -> bool:
        self.batch_size = max(1, failed_size // 2)
        return failed_size > 1

    def _run(self, tower: Tower, batch: Tensor) -> Tensor:
        with exact_convolutions(), autocast(self.device, self.precision):
            # A copy: a tower may return a view of all its tokens, which would be kept alive.
            return tower(batch.to(self.device)).to(torch.float32, copy=True)


def _crops(request: RegionRequest) -> Iterator[Image]:
    image = decode_rgb(request.data, request.orientation)
    return (crop_box(image, box) for box in request.boxes.tolist())

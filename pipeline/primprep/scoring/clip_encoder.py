"""Embeds crops, frames and texts with an open_clip model, in batches, on a CPU or a GPU."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import accumulate, pairwise
from textwrap import shorten

import numpy as np
import torch
from numpy.typing import NDArray
from PIL.Image import Image
from torch import Tensor
from torch.nn import functional

from primprep.scoring.clip_crops import crop_box, without_far_ends
from primprep.scoring.clip_loading import LoadedClip
from primprep.vision.batches import in_fitting_batches
from primprep.vision.images import decode_rgb
from primprep.vision.precision import autocast, exact_convolutions, require_finite
from primprep.vision.regions import RegionRequest
from primschema.support.console import warn

CPU_BATCH, GPU_BATCH = 32, 256

Tower = Callable[[Tensor], Tensor]


class ClipEncoder:
    def __init__(self, clip: LoadedClip, device: str, precision: str) -> None:
        self.clip = clip
        self.device = torch.device(device)
        self.model = clip.model.to(self.device)
        self.precision = precision
        self.batch_size = GPU_BATCH if self.device.type == "cuda" else CPU_BATCH

    def embed_crops(self, requests: Sequence[RegionRequest]) -> list[NDArray[np.float32]]:
        rows = self.embed_pictures(crop for request in requests for crop in _crops(request))
        bounds = accumulate((len(request.boxes) for request in requests), initial=0)
        return [rows[start:end] for start, end in pairwise(bounds)]

    def embed_pictures(self, pictures: Iterable[Image]) -> NDArray[np.float32]:
        return self._embed(self.model.encode_image, map(self._pixels, pictures))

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
        return self._embed(self._encode_tokens, tokens)[np.argsort(order)]

    def _pixels(self, picture: Image) -> Tensor:
        if self.model.visual.preprocess_cfg["resize_mode"] == "shortest":
            picture = without_far_ends(picture)
        return self.clip.preprocess(picture)

    def _encode_tokens(self, tokens: Tensor) -> Tensor:
        if self.clip.ignores_padding:
            end_of_text = tokens.argmax(dim=1)
            tokens = tokens[:, : int(end_of_text.max()) + 1]
        embeddings: Tensor = self.model.encode_text(tokens)
        return embeddings

    def _embed(self, tower: Tower, inputs: Iterator[Tensor]) -> NDArray[np.float32]:
        parts = in_fitting_batches(
            inputs,
            lambda batch: self._run(tower, torch.stack(batch)),
            size=lambda: self.batch_size,
            shrink=self._halve,
            least="CLIP to read one picture or text",
        )
        return np.concatenate([np.empty((0, self.clip.width), np.float32), *parts])

    def _halve(self, failed_size: int) -> bool:
        self.batch_size = max(1, failed_size // 2)
        return failed_size > 1

    @torch.inference_mode()
    def _run(self, tower: Tower, batch: Tensor) -> NDArray[np.float32]:
        with exact_convolutions(), autocast(self.device, self.precision):
            embeddings = tower(batch.to(self.device)).float()
        require_finite(embeddings, "CLIP's embeddings", self.precision)
        return functional.normalize(embeddings, dim=1).cpu().numpy()


def _crops(request: RegionRequest) -> Iterator[Image]:
    image = decode_rgb(request.data, request.orientation)
    return (crop_box(image, box) for box in request.boxes.tolist())

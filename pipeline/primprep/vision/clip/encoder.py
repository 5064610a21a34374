"""Embeds pictures and texts with a CLIP-like model, as rows of unit length."""

from collections.abc import Sequence
from textwrap import shorten

import numpy as np
import torch
from numpy.typing import NDArray

from primprep.vision.clip.resamplers import resampler_like
from primprep.vision.inference.embedding import BatchedEmbedder, ImageModel
from primschema._shared.console import warn
from primschema._shared.pretrained.clip.loaded import LoadedClip


class ClipEncoder(BatchedEmbedder):
    unit_length = True

    def __init__(self, clip: LoadedClip, device: str, precision: str) -> None:
        resampler = resampler_like(clip.preprocessing)
        images = ImageModel(clip.model, clip.width, clip.preprocess, clip.keeps_centre, resampler)
        super().__init__(images, device, precision)
        self.clip = clip

    def embed_texts(self, texts: Sequence[str]) -> NDArray[np.float32]:
        counts, limit = list(map(self.clip.count_tokens, texts)), self.clip.context_length
        if cut := [text for text, count in zip(texts, counts, strict=True) if count > limit]:
            warn(
                f"CLIP reads only the first {limit} tokens of a text. "
                f"Texts cut short: {len(cut):,}, such as {shorten(cut[0], 60)!r}."
            )
        rows = np.empty((len(texts), self.clip.width), np.float32)
        for indices, tokens in self.clip.tokens_by_length(texts, counts):
            rows[indices] = self._embed(self.model.encode_text, tokens, torch.stack, fill=True)
        return rows

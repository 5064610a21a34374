"""Embeds pictures and texts with a CLIP-like model, as rows of unit length."""

from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from textwrap import shorten

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from primprep.vision.inference.embedding import BatchedEmbedder, ImageModel
from primschema._shared.console import warn

_LENGTH_STEP = 4


@dataclass(frozen=True)
class ClipModel(ImageModel):
    """Its `model` also has `encode_text`, which takes rows of tokens."""

    tokenize: Callable[[list[str]], Tensor]
    """[texts, context_length], cut or padded."""
    count_tokens: Callable[[str], int]
    context_length: int
    ignores_padding: bool
    """Whether padding can be cut off. SigLIP attends to it, and pools at its last position."""


class ClipEncoder(BatchedEmbedder):
    loaded: ClipModel
    unit_length = True

    def embed_texts(self, texts: Sequence[str]) -> NDArray[np.float32]:
        lengths = list(map(self.loaded.count_tokens, texts))
        limit = self.loaded.context_length
        if cut := [text for text, length in zip(texts, lengths, strict=True) if length > limit]:
            warn(
                f"CLIP reads only the first {limit} tokens of a text. Texts cut short: "
                f"{len(cut):,}, such as {shorten(cut[0], 60)!r}."
            )
        # Pad each text by its own length, so that other texts cannot change how it is rounded.
        by_length: defaultdict[int, list[int]] = defaultdict(list)
        for index, length in enumerate(lengths):
            needed = length + -length % _LENGTH_STEP if self.loaded.ignores_padding else limit
            by_length[min(needed, limit)].append(index)

        rows = np.empty((len(texts), self.loaded.width), np.float32)
        for length, indices in by_length.items():
            tokens = self.loaded.tokenize([texts[index] for index in indices])[:, :length]
            rows[indices] = self._embed(self.model.encode_text, tokens, torch.stack, fill=True)
        return rows

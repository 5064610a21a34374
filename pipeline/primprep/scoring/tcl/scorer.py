"""Scores every frame of a video against every query with TCL, in bounded memory."""

from collections.abc import Iterable, Sequence
from functools import lru_cache
from typing import NamedTuple

import numpy as np
import torch
from numpy.typing import NDArray
from PIL import Image
from torch import Tensor
from torch.nn.utils.rnn import pad_sequence

from primprep.scoring.tcl.network import Tcl
from primprep.scoring.tcl.text import QueryTokenizer
from primprep.vision.ahead import prepared_ahead
from primprep.vision.inference.batches import in_fitting_batches
from primprep.vision.inference.numerics import autocast, inference_kernels, require_finite

PIXEL_MEAN = (0.48145466, 0.4578275, 0.40821073)
PIXEL_STD = (0.26862954, 0.26130258, 0.27577711)


class Batching(NamedTuple):
    """The fusion layers run on `pictures` x `texts` pairs at once."""

    pictures: int
    texts: int


CPU_BATCHING = Batching(pictures=4, texts=16)
GPU_BATCHING = Batching(pictures=32, texts=16)


class _EncodedTexts(NamedTuple):
    tokens: Tensor
    visible: Tensor


class TclScorer:
    """Encodes each picture and each text once. Only the fusion layers run for every pair."""

    def __init__(
        self, network: Tcl, tokenizer: QueryTokenizer, device: str, precision: str
    ) -> None:
        self.device = torch.device(device)
        self.network = network.eval().to(self.device)
        self.tokenizer = tokenizer
        self.precision = precision
        self.batching = GPU_BATCHING if self.device.type == "cuda" else CPU_BATCHING

    def __call__(
        self, pictures: Iterable[Image.Image], texts: Sequence[str]
    ) -> NDArray[np.float32]:
        with prepared_ahead(self.prepare, pictures, self.device.type == "cuda") as pixels:
            return self.run_prepared(pixels, texts)

    def run_prepared(self, pixels: Iterable[Tensor], texts: Sequence[str]) -> NDArray[np.float32]:
        if not texts:
            return np.empty((sum(1 for _ in pixels), 0), np.float32)
        queries = [self.tokenizer(text) for text in texts]
        # Sorting by length reduces the padding in each batch.
        distinct = sorted(set(queries), key=lambda ids: (len(ids), ids))
        scores = self._score(pixels, distinct)
        require_finite(scores, "TCL's scores", self.precision)
        column = {ids: index for index, ids in enumerate(distinct)}
        return scores[:, [column[ids] for ids in queries]].numpy()

    @torch.inference_mode()
    def _score(self, pixels: Iterable[Tensor], queries: list[tuple[int, ...]]) -> Tensor:
        @lru_cache(1)
        def texts(step: int) -> list[_EncodedTexts]:
            return [self._encode(queries[i : i + step]) for i in range(0, len(queries), step)]

        rows = in_fitting_batches(
            pixels,
            lambda batch: self._score_batch(torch.stack(batch), texts(self.batching.texts)).cpu(),
            size=lambda: self.batching.pictures,
            shrink=self._halve,
            smallest_batch="TCL to score one picture against one text",
        )
        return torch.cat([torch.empty(0, len(queries)), *rows])

    def _halve(self, failed_pictures: int) -> bool:
        """Halve the pictures in a batch or, at one picture, the texts. False if neither can be."""
        texts = self.batching.texts
        if failed_pictures > 1:
            self.batching = Batching(failed_pictures // 2, texts)
        elif texts > 1:
            self.batching = Batching(1, texts // 2)
        return failed_pictures > 1 or texts > 1

    def _encode(self, queries: list[tuple[int, ...]]) -> _EncodedTexts:
        ids = pad_sequence([torch.tensor(ids) for ids in queries], True, -1).to(self.device)
        visible = ids >= 0
        with inference_kernels(), autocast(self.device, self.precision):
            tokens = self.network.text_encoder.encode(ids.clamp(min=0), visible)
        return _EncodedTexts(tokens, visible)

    def prepare(self, picture: Image.Image) -> Tensor:
        side = self.network.sizes.image_side
        square = picture.convert("RGB").resize((side, side), Image.Resampling.BICUBIC)
        return torch.from_numpy(np.array(square))

    def _score_batch(self, rgb: Tensor, texts: list[_EncodedTexts]) -> Tensor:
        mean, std = torch.tensor([PIXEL_MEAN, PIXEL_STD], device=self.device)
        pixels = ((rgb.to(self.device) / 255 - mean) / std).permute(0, 3, 1, 2)
        tower = self.network.text_encoder
        with inference_kernels(), autocast(self.device, self.precision):
            memories = tower.keys_and_values(self.network.visual_encoder(pixels))
            fused = torch.cat([tower.fuse(*batch, memories) for batch in texts], dim=1)
        # The head runs in fp32, because half precision would round close scores to a tie.
        return self.network.probability(fused.float())

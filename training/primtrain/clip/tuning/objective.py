"""The steps of tuning, their batches and their loss."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple, Self

import torch
from torch import Tensor, nn

from primschema import PrimError
from primschema._shared.pretrained.clip.loaded import LoadedClip
from primschema.counters import item_keys
from primtrain.clip.tuning.captions import TrainingCaptions
from primtrain.clip.tuning.tuned_clip import TokenGroups, TunedClip
from primtrain.clip.tuning.values import TuningValues
from primtrain.data.sampler import refuse_too_many_ranks
from primtrain.data.shuffling import Rows, cut_batches, epoch_order, split_among_ranks
from primtrain.loop.ranks import Ranks
from primtrain.objectives import Part
from primtrain.objectives.clip_losses import clip_loss, hard_negative_loss

ReadImages = Callable[[Sequence[str]], Tensor]
"""Takes media ids. Gives what `TunedClip.encode_images` takes."""


class Request(NamedTuple):
    rows: Rows
    epoch: int


@dataclass(frozen=True)
class CaptionBatch:
    images: Tensor
    texts: TokenGroups
    """A caption for each image, and then the negatives."""
    negative_counts: Tensor

    def to(self, device: torch.device) -> Self:
        texts = [(positions, tokens.to(device)) for positions, tokens in self.texts]
        return replace(self, images=self.images.to(device), texts=texts)


class Contrastive:
    """An epoch shows each image once, so no batch holds two captions of one image."""

    def __init__(
        self,
        captions: TrainingCaptions,
        read_images: ReadImages,
        clip: LoadedClip,
        values: TuningValues,
        ranks: Ranks,
    ) -> None:
        self._captions = captions
        self._read_images = read_images
        self._clip = clip
        self._values = values
        self._ranks = ranks
        self._keys = item_keys(captions.media_ids)
        self.steps_per_epoch = math.ceil(len(self._keys) / values.batch_size)
        try:
            refuse_too_many_ranks(min(map(len, self._batches(0))), ranks)
        except ValueError as error:
            raise PrimError(str(error)) from None

    def steps(self, epoch: int, ranks: int) -> list[list[Part[Request]]]:
        return [
            [Part(Request(rows, epoch), 1 / ranks) for rows in split_among_ranks(batch, ranks)]
            for batch in self._batches(epoch)
        ]

    def load(self, request: Request) -> CaptionBatch:
        seed, count = self._values.seed, self._values.negatives_per_caption
        media_ids = [self._captions.media_ids[row] for row in request.rows]
        captions = [self._captions.caption(each, seed, request.epoch) for each in media_ids]
        negatives = [
            self._captions.negatives(each, count, seed, request.epoch) for each in captions
        ]
        texts = [caption.text for caption in captions] + [text for own in negatives for text in own]
        return CaptionBatch(
            self._read_images(media_ids),
            list(self._clip.tokens_by_length(texts)),
            torch.tensor([len(own) for own in negatives]),
        )

    def loss(self, model: nn.Module, batch: CaptionBatch) -> Tensor:
        assert isinstance(model, TunedClip)
        images, texts = model.encode_images(batch.images), model.encode_texts(batch.texts)
        images, captions, negatives, counts = self._of_all_ranks(
            images, texts[: len(images)], texts[len(images) :], batch.negative_counts
        )
        owners = torch.repeat_interleave(counts)
        loss = clip_loss(images, captions, negatives, scale=model.scale)
        own_rivals = hard_negative_loss(images, captions, negatives, owners, scale=model.scale)
        loss = loss + self._values.negative_weight * own_rivals
        # The loop averages over the ranks. Each has the whole loss, but a share of its gradient.
        return loss.detach() + (loss - loss.detach()) * self._ranks.count

    def _batches(self, epoch: int) -> list[Rows]:
        order = epoch_order(self._keys, self._values.seed, epoch)
        return cut_batches(order, self._values.batch_size)

    def _of_all_ranks(self, *own: Tensor) -> Sequence[Tensor]:
        """Join each tensor to the other ranks', which come without gradients."""
        if self._ranks.count == 1:
            return own
        shares = self._ranks.gather([[tensor.detach().cpu() for tensor in own]])
        shares[self._ranks.index] = list(own)
        return [
            torch.cat([share[place].to(tensor.device) for share in shares])
            for place, tensor in enumerate(own)
        ]

"""The losses that tune a CLIP-like model, as plain functions.

They take embeddings of any length, [rows, width], and compare them by their cosines, in float32.
"""

from collections.abc import Hashable, Sequence

import torch
from torch import Tensor
from torch.nn import functional as F


def clip_loss(
    images: Tensor,
    texts: Tensor,
    negatives: Tensor | None = None,
    *,
    image_ids: Sequence[Hashable] | Tensor | None = None,
    scale: float | Tensor = 100.0,
) -> Tensor:
    """CLIP's contrastive loss: each image must choose its caption, and each caption its image.

    Args:
        images: The image of each caption.
        texts: The captions.
        negatives: Any number of false captions. Every image must reject them all, as in NegCLIP.
        image_ids: Names each row's image, so that two captions of one image do not count against
            each other. By default, all the images differ.
        scale: Multiplies the cosines. It is the model's `logit_scale.exp()`.
    """
    if len(images) != len(texts):
        raise ValueError(f"There are {len(images)} images for {len(texts)} captions")
    logits = scale * _cosines(images, texts)
    if image_ids is not None:
        logits = logits.masked_fill(_other_captions(image_ids, logits), -torch.inf)
    rivals = [] if negatives is None else [scale * _cosines(images, negatives)]
    own = torch.arange(len(logits), device=logits.device)
    to_text = F.cross_entropy(torch.cat([logits, *rivals], dim=1), own)
    return (to_text + F.cross_entropy(logits.T, own)) / 2


def hard_negative_loss(
    images: Tensor,
    texts: Tensor,
    negatives: Tensor,
    owners: Sequence[int] | Tensor,
    *,
    scale: float | Tensor = 100.0,
) -> Tensor:
    """The mean cross-entropy of choosing between a false caption and the one it was made from.

    It is 0 if there are no negatives.

    Args:
        images: The image of each caption.
        texts: The captions.
        negatives: The false captions. A caption may have any number, or none.
        owners: For each negative, the row of its true caption.
        scale: Multiplies the cosines.
    """
    if len(owners) != len(negatives):
        raise ValueError(f"There are {len(owners)} owners for {len(negatives)} negatives")
    rows = torch.as_tensor(owners, dtype=torch.long, device=texts.device)
    lead = (_unit(images)[rows] * (_unit(negatives) - _unit(texts)[rows])).sum(1)
    return F.softplus(scale * lead).sum() / max(len(rows), 1)


def _unit(rows: Tensor) -> Tensor:
    return F.normalize(rows.float(), dim=1)


def _cosines(first: Tensor, second: Tensor) -> Tensor:
    # bf16 would round away much of the gap between a caption and its negative.
    with torch.autocast(first.device.type, enabled=False):
        return _unit(first) @ _unit(second).T


def _other_captions(image_ids: Sequence[Hashable] | Tensor, logits: Tensor) -> Tensor:
    """[rows, rows]: whether two different rows have one image."""
    if len(image_ids) != len(logits):
        raise ValueError(f"There are {len(image_ids)} image ids for {len(logits)} captions")
    if not isinstance(image_ids, Tensor):
        numbers = {image: number for number, image in enumerate(image_ids)}
        image_ids = torch.tensor([numbers[image] for image in image_ids])
    return (image_ids[:, None] == image_ids).fill_diagonal_(False).to(logits.device)

"""The terms that Li et al. (2023) add to a model's own loss, as plain functions.

They take probabilities: the softmax over answers, or the sigmoid of each cell of a 2D map.
"""

from torch import Tensor
from torch.nn import functional as F

from primtrain.models.moment_maps import mean_over_cells


def answer_ssl_loss(equivariant: Tensor, labels: Tensor, u: Tensor) -> Tensor:
    """L_ssl: the mean of u times the true answer's probability on the equivariant sample.

    `equivariant` is [items, answers]. `labels` are indices [items], or weights [items, answers].
    """
    if labels.ndim == 1:
        labels = F.one_hot(labels, equivariant.shape[1])
    return (u * (equivariant * labels).sum(1)).mean()


def map_ssl_loss(equivariant: Tensor, targets: Tensor, valid: Tensor, u: Tensor) -> Tensor:
    """L_ssl on one map [items, ...]: the mean of u x probability x soft target over valid cells."""
    kept = (equivariant * targets).flatten(1)
    return mean_over_cells(u[:, None] * kept, valid.expand_as(equivariant).flatten(1))


def contrastive_loss(original: Tensor, invariant: Tensor, equivariant: Tensor) -> Tensor:
    """L_cl on probabilities [items, ...], in which a map's invalid cells must be 0."""
    anchor = original.flatten(1)
    near, far = (F.cosine_similarity(anchor, p.flatten(1)) for p in (invariant, equivariant))
    return F.softplus(far - near).mean()

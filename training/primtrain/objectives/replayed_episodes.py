"""Pad episodes to a few fixed shapes, so that each shape's step can be a CUDA graph."""

from collections.abc import Callable, Sequence

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from primtrain.data.pair_batches import FixedPairInputs, PairBatch
from primtrain.data.vocabulary import PAD
from primtrain.objectives.replay import Capture, ReplayedLoss

_TOKENS_STEP, _REGIONS_STEP = 8, 8
_NO_LABEL = -100
"""`cross_entropy` leaves out the rows with this label."""
_TENSORS = len(FixedPairInputs._fields) + 1


class ReplayedEpisodes:
    """Gives `loss(model, *batches)`, for a model that has `max_fixed_tokens`."""

    def __init__(self, model: nn.Module, loss: Callable[..., Tensor], capture: Capture) -> None:
        self.model = model
        self._replayed = ReplayedLoss(model, lambda held: loss(model, *_batches(held)), capture)

    def __call__(self, *batches: PairBatch) -> Tensor:
        # The batches of an episode share one shape, which makes for fewer graphs.
        tokens = _round_up([batch.inputs.tokens for batch in batches], _TOKENS_STEP)
        tokens = min(tokens, max_fixed_tokens(self.model))
        regions = _round_up([batch.inputs.features for batch in batches], _REGIONS_STEP)
        return self._replayed([x for batch in batches for x in _padded(batch, tokens, regions)])


def max_fixed_tokens(model: nn.Module) -> int:
    """The longest `FixedPairInputs` that a model takes, or 0 if it takes none."""
    return getattr(model, "max_fixed_tokens", 0)


def _round_up(tensors: Sequence[Tensor], step: int) -> int:
    longest = max(tensor.shape[1] for tensor in tensors)
    return longest + -longest % step


def _padded(batch: PairBatch, tokens: int, regions: int) -> list[Tensor]:
    inputs = batch.inputs
    more_regions = (0, 0, 0, regions - inputs.features.shape[1])
    inputs = inputs._replace(
        tokens=F.pad(inputs.tokens, (0, tokens - inputs.tokens.shape[1]), value=PAD),
        features=F.pad(inputs.features, more_regions),
        boxes=F.pad(inputs.boxes, more_regions),
    )
    labels = torch.full_like(inputs.positions, _NO_LABEL)
    return [*inputs, labels.masked_scatter(inputs.targets, batch.labels).flatten()]


def _batches(tensors: Sequence[Tensor]) -> list[PairBatch]:
    groups = (tensors[start : start + _TENSORS] for start in range(0, len(tensors), _TENSORS))
    return [PairBatch(FixedPairInputs(*inputs), labels) for *inputs, labels in groups]

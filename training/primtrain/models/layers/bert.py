"""BERT's layers, on sequences packed end to end. Only attention itself works on padding."""

from dataclasses import dataclass
from typing import Self

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from primtrain.data.pair_batches import FixedPairInputs, PairInputs
from primtrain.models.layers.dropout import Dropout

_INITIAL_STD = 0.02
_FEED_FORWARD_RATIO = 4


@dataclass(frozen=True)
class Packing:
    """Converts between [vectors, width], sequence after sequence, and [batch, length, width]."""

    present: Tensor
    """[batch, length]: False at padding."""
    slots: Tensor
    """[vectors]: the place of each in the flattened batch."""
    keeps_padding: bool = False

    @classmethod
    def where(cls, present: Tensor, inputs: PairInputs | None = None) -> Self:
        """Padding is left out, unless the `inputs` ask for fixed shapes."""
        if isinstance(inputs, FixedPairInputs):
            return cls(present, torch.arange(present.numel(), device=present.device), True)
        return cls(present, present.flatten().nonzero().squeeze(1))

    @classmethod
    def of_lengths(cls, lengths: Tensor, length: int, inputs: PairInputs | None = None) -> Self:
        return cls.where(torch.arange(length, device=lengths.device) < lengths[:, None], inputs)

    @property
    def lengths(self) -> Tensor:
        """[batch]: how many vectors each sequence has."""
        return (self.present | self.keeps_padding).sum(1)

    def without_gaps(self) -> Self:
        """The same vectors, with all of each sequence's padding at its end."""
        if self.keeps_padding:
            return self
        return self.of_lengths(self.lengths, int(self.lengths.max()))

    def pack(self, padded: Tensor) -> Tensor:
        return padded.flatten(0, 1).index_select(0, self.slots)

    def pad(self, packed: Tensor) -> Tensor:
        padded = packed.new_zeros(self.present.numel(), packed.shape[1])
        return padded.index_copy_(0, self.slots, packed).view(*self.present.shape, -1)


def select_targets(vectors: Tensor, packing: Packing, inputs: PairInputs) -> tuple[Tensor, Packing]:
    """The vectors of the hidden words, from sequences that each begin with their text."""
    lengths = packing.lengths
    starts = lengths.cumsum(0) - lengths
    targets = Packing.where(inputs.targets, inputs)
    return vectors.index_select(0, targets.pack(starts[:, None] + inputs.positions)), targets


def learnt_vector(width: int) -> nn.Parameter:
    return nn.Parameter(torch.randn(width) * _INITIAL_STD)


def layer_norm(width: int) -> nn.LayerNorm:
    return nn.LayerNorm(width, eps=1e-12)


def initialise(module: nn.Module) -> None:
    """BERT's initialisation, for `Module.apply`."""
    if isinstance(module, nn.Linear | nn.Embedding):
        nn.init.normal_(module.weight, std=_INITIAL_STD)
    if isinstance(module, nn.Linear):
        nn.init.zeros_(module.bias)


class Attention(nn.Module):
    """Multi-head attention from queries to a context, then the residual and its norm."""

    def __init__(self, width: int, heads: int, dropout: float) -> None:
        super().__init__()
        self.heads = heads
        self.query = nn.Linear(width, width)
        self.key_value = nn.Linear(width, 2 * width)
        self.output = nn.Linear(width, width)
        self.dropout = Dropout(dropout)
        self.norm = layer_norm(width)

    def forward(
        self, queries: Tensor, query_packing: Packing, context: Tensor, context_packing: Packing
    ) -> Tensor:
        keys, values = context_packing.pad(self.key_value(context)).chunk(2, dim=-1)
        heads = map(self._split_heads, (query_packing.pad(self.query(queries)), keys, values))
        attended = self._attend(*heads, present=context_packing.present[:, None, None, :])
        update = self.output(query_packing.pack(attended.transpose(1, 2).flatten(2)))
        result: Tensor = self.norm(queries + self.dropout(update))
        return result

    def _attend(self, queries: Tensor, keys: Tensor, values: Tensor, *, present: Tensor) -> Tensor:
        if not (self.training and queries.is_cpu):
            rate = self.dropout.rate if self.training else 0.0
            return F.scaled_dot_product_attention(queries, keys, values, present, rate)
        # A CPU has no fused kernel with dropout, and PyTorch's fallback is slower than this.
        penalty = torch.where(present, 0.0, -torch.inf).to(queries.dtype)
        scores = (queries * queries.shape[-1] ** -0.5) @ keys.mT + penalty
        weights: Tensor = self.dropout(scores.softmax(-1))
        return weights @ values

    def _split_heads(self, vectors: Tensor) -> Tensor:
        return torch.unflatten(vectors, -1, (self.heads, -1)).transpose(1, 2)


class FeedForward(nn.Module):
    def __init__(self, width: int, dropout: float) -> None:
        super().__init__()
        self.expand = nn.Linear(width, _FEED_FORWARD_RATIO * width)
        self.output = nn.Linear(_FEED_FORWARD_RATIO * width, width)
        self.dropout = Dropout(dropout)
        self.norm = layer_norm(width)

    def forward(self, vectors: Tensor) -> Tensor:
        update = self.output(F.gelu(self.expand(vectors)))
        result: Tensor = self.norm(vectors + self.dropout(update))
        return result


class Layer(nn.Module):
    """A post-norm transformer layer, computed for the given queries only."""

    def __init__(self, width: int, heads: int, dropout: float) -> None:
        super().__init__()
        self.attention = Attention(width, heads, dropout)
        self.feed_forward = FeedForward(width, dropout)

    def forward(
        self, queries: Tensor, query_packing: Packing, context: Tensor, context_packing: Packing
    ) -> Tensor:
        attended = self.attention(queries, query_packing, context, context_packing)
        result: Tensor = self.feed_forward(attended)
        return result


class WordHead(nn.Module):
    """Vocabulary logits. The word embeddings are passed in, so that they always stay tied."""

    def __init__(self, width: int, vocabulary_size: int) -> None:
        super().__init__()
        self.transform = nn.Linear(width, width)
        self.norm = layer_norm(width)
        self.bias = nn.Parameter(torch.zeros(vocabulary_size))

    def forward(self, vectors: Tensor, word_embeddings: Tensor) -> Tensor:
        return F.linear(self.norm(F.gelu(self.transform(vectors))), word_embeddings, self.bias)

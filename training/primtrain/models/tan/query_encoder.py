"""A sentence as one vector, by an LSTM over its word vectors."""

import torch
from torch import Tensor, nn

from primtrain.data.vocabulary import MASK, PAD
from primtrain.models import ModelConfig


def word_vectors(config: ModelConfig) -> nn.Embedding:
    """A masked word is the zero vector, as in the published models."""
    vectors = nn.Embedding(config.vocabulary_size, config.word_dim, padding_idx=MASK)
    with torch.no_grad():
        # About GloVe's scale. At PyTorch's larger one, rare words would remain mostly noise.
        vectors.weight.mul_(0.1)
    return vectors.requires_grad_(not config.frozen_words)


def last_state(lstm: nn.LSTM, vectors: Tensor, words: Tensor) -> Tensor:
    """A one-directional LSTM's output at each sentence's last word."""
    states: Tensor = lstm(vectors)[0]
    return states[torch.arange(len(words)), (words != PAD).sum(1) - 1]


def mean_state(lstm: nn.LSTM, vectors: Tensor, words: Tensor) -> Tensor:
    """The mean output over each sentence's words. Packed, so that no direction reads padding."""
    lengths = (words != PAD).sum(1)
    packed = nn.utils.rnn.pack_padded_sequence(
        vectors, lengths.cpu(), batch_first=True, enforce_sorted=False
    )
    states, _ = nn.utils.rnn.pad_packed_sequence(lstm(packed)[0], batch_first=True)
    return states.sum(1) / lengths[:, None]

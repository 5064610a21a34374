"""A small grounding model: convolutions along the video, then a score for each span."""

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from primtrain.data.vocabulary import PAD
from primtrain.models import ModelConfig
from primtrain.models.moment_maps import TYPICAL_LOGIT, MomentMap
from primtrain.models.tan.query_encoder import word_vectors

# Adam moves every weight at about the same rate, so a gain makes these two learn faster.
_FEATURE_GAIN = 2.0
_LENGTH_GAIN = 10.0


class SpanConv(nn.Module):
    """Every video is resampled to `clips` parts, and every run of parts is a candidate.

    The query is the mean of its word vectors. A span's logit adds up scores for its first part,
    its last part, the mean of its parts, and its length.
    """

    spans: Tensor
    pooling: Tensor

    def __init__(self, config: ModelConfig) -> None:
        super().__init__()
        width, parts = config.width, config.clips
        self.word_vectors = word_vectors(config)
        self.query = nn.Linear(config.word_dim, 2 * width)
        self.clip = nn.Linear(config.feature_dim, width)
        self.similarity = nn.Linear(1, width) if config.similarity else None
        self.positions = nn.Parameter(0.1 * torch.randn(parts, width))
        self.layers = nn.ModuleList(
            nn.Conv1d(width, width, config.kernel, padding="same") for _ in range(config.depth)
        )
        self.dropout = nn.Dropout(config.dropout)
        self.head = nn.Linear(width, 3)
        self.length_scores = nn.Parameter(torch.zeros(parts))

        spans = torch.combinations(torch.arange(parts + 1))
        self.register_buffer("spans", spans, persistent=False)
        self.register_buffer("pooling", _pooling(spans, parts), persistent=False)

    def forward(self, words: Tensor, features: Tensor, counts: Tensor) -> list[MomentMap]:
        real = (words != PAD)[..., None]
        query = (self.word_vectors(words) * real).sum(1) / real.sum(1)
        gate, shift = self.query(self.dropout(query))[:, None].chunk(2, dim=2)
        resampling = _overlaps(counts, len(self.positions), features.shape[1]).to(features.dtype)

        clips = self._changes(features[..., : self.clip.in_features], resampling)
        states = clips * (1 + gate) + shift + self.positions
        if self.similarity:
            states = states + self.similarity(resampling @ features[..., -1:])
        states = states.mT
        for layer in self.layers:
            states = states + self.dropout(layer(states).relu())

        starts, ends = self.spans.T
        logits = self.head(states.mT).flatten(1) @ self.pooling + TYPICAL_LOGIT
        logits = logits + _LENGTH_GAIN * self.length_scores[ends - starts - 1]
        spans = self.spans / len(self.positions) * counts[:, None, None]
        return [MomentMap(logits, spans, torch.ones_like(logits, dtype=torch.bool))]

    def _changes(self, features: Tensor, resampling: Tensor) -> Tensor:
        """[items, parts, width]. What all of a video's clips share cannot locate a moment.

        Their mean is therefore taken away. Masked clips and padding are zero, and stay so.
        """
        norms = features.norm(dim=2, keepdim=True)
        present = norms > 0
        clips = F.linear(features, self.clip.weight) / norms.where(present, 1)
        mean = clips.sum(1, keepdim=True) / present.sum(1, keepdim=True).clamp(min=1)
        centred: Tensor = (clips - mean) * present
        return _FEATURE_GAIN * resampling @ centred + self.clip.bias


def _overlaps(counts: Tensor, parts: int, rows: int) -> Tensor:
    """[items, parts, rows]: the share of each equal part of a video that each clip covers."""
    edges = torch.arange(parts + 1, device=counts.device) * counts[:, None] / parts
    row = torch.arange(rows, device=counts.device)
    covered = (edges[:, 1:, None].minimum(row + 1) - edges[:, :-1, None].maximum(row)).clamp(min=0)
    return covered / covered.sum(2, keepdim=True)


def _pooling(spans: Tensor, parts: int) -> Tensor:
    """[parts x 3, spans]: picks a span's first part and its last, and averages all its parts."""
    part, (starts, ends) = torch.arange(parts)[:, None], spans.T
    inside = (starts <= part) & (part < ends)
    return torch.stack([part == starts, part == ends - 1, inside / (ends - starts)], 1).flatten(
        0, 1
    )

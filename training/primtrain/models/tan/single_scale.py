"""2D-TAN (Zhang et al. 2020): convolutions over a map of moments, indexed by start and end."""

import math

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from primtrain.models import ModelConfig
from primtrain.models.layers.lstm import Lstm
from primtrain.models.moment_maps import TYPICAL_LOGIT, MomentMap
from primtrain.models.tan.clip_encoder import project_clips, similarity_layer
from primtrain.models.tan.moment_features import MomentFeatures
from primtrain.models.tan.query_encoder import last_state, word_vectors

_SLOTS = 256


class Tan(nn.Module):
    """Every video is resampled to `clips` parts, so a cell is a fixed share of its duration."""

    spans: Tensor
    cells: Tensor

    def __init__(self, config: ModelConfig) -> None:
        super().__init__()
        width, side, convolve = config.width, config.clips, config.moment_features == "conv"
        self.nms_threshold = 0.5 if convolve or config.anchors < side else 0.45
        self._side = side
        self.word_vectors = word_vectors(config)
        self.lstm = Lstm(config.word_dim, width, config.lstm_layers, batch_first=True)
        self.query = nn.Linear(width, width)
        self.clip = nn.Linear(config.feature_dim, width)
        self.similarity = similarity_layer(config)
        self.moment_features = MomentFeatures(width, side, config.anchors, convolve)
        self.moment = nn.Linear(width, width)
        self.dropout = nn.Dropout(config.dropout)

        spans = torch.tensor(self.moment_features.spans(side))
        self.register_buffer("spans", spans / side, persistent=False)
        self.register_buffer("cells", spans[:, 0] * side + spans[:, 1] - 1, persistent=False)
        valid = self._as_map(torch.ones(1, len(spans), 1))
        self.layers = nn.Sequential()
        for number in range(config.depth):
            # The published model pads once, by as much as all the layers then remove. That border
            # is zero until a layer reaches it, so padding gradually gives the same result.
            padding = (config.kernel - 1) // 2 * min(max(config.depth - 2 * number, 0), 2)
            layer = _MeanConvolution(width, config.kernel, padding, valid)
            self.layers.append(layer)
            valid = (layer.scale > 0).float()
        self.head = nn.Linear(width, 1)
        if config.initialisation == "balanced":
            self._balance(config)

    def forward(self, words: Tensor, features: Tensor, counts: Tensor) -> list[MomentMap]:
        query = self.query(self.dropout(last_state(self.lstm, self.word_vectors(words), words)))
        moments = self.moment(self.moment_features(self.dropout(self._clips(features, counts))))
        fused = F.normalize(query[:, None] * moments, dim=2)
        context = self.layers(self._as_map(fused)).permute(0, 2, 3, 1).flatten(1, 2)
        logits = self.head(context).squeeze(2)[:, self.cells]
        spans = self.spans * counts[:, None, None]
        return [MomentMap(logits, spans, torch.ones_like(logits, dtype=torch.bool))]

    def _balance(self, config: ModelConfig) -> None:
        """Rescale the layers so that activations do not shrink at each division by the window.

        ReLU commutes with scaling, so the model can represent the same functions.
        """
        for number, layer in enumerate(self.layers):
            assert isinstance(layer, _MeanConvolution)
            layer.scale *= config.kernel**2 * (1 if number else math.sqrt(config.width))
            nn.init.kaiming_normal_(layer.convolution.weight)
            nn.init.zeros_(layer.convolution.get_parameter("bias"))
        nn.init.normal_(self.clip.weight, std=0.2)
        nn.init.constant_(self.head.bias, TYPICAL_LOGIT)

    def _clips(self, features: Tensor, counts: Tensor) -> Tensor:
        """[items, side, width]. The linear layer commutes with the means, so it runs first."""
        projected = project_clips(features, self.clip, self.similarity)
        group = math.ceil(_SLOTS / self._side)
        means = _slot_means(counts, self._side * group, features.shape[1]).to(projected.dtype)
        return torch.unflatten(F.relu(means @ projected), 1, (self._side, group)).mean(2)

    def _as_map(self, moments: Tensor) -> Tensor:
        """[items, moments, width] to [items, width, start, end], with channels last in memory."""
        items, _, width = moments.shape
        grid = moments.new_zeros(items, self._side**2, width).index_copy(1, self.cells, moments)
        return grid.view(items, self._side, self._side, width).permute(0, 3, 1, 2)


class _MeanConvolution(nn.Module):
    """A convolution and ReLU, divided by the number of valid inputs in each window."""

    scale: Tensor

    def __init__(self, width: int, kernel: int, padding: int, valid: Tensor) -> None:
        super().__init__()
        self.convolution = nn.Conv2d(width, width, kernel, padding=padding)
        inputs = F.conv2d(valid, torch.ones(1, 1, kernel, kernel), padding=padding).round()
        self.register_buffer("scale", (1 / inputs).where(inputs > 0, 0), persistent=False)

    def forward(self, grid: Tensor) -> Tensor:
        active = F.relu(self.convolution(grid))
        return active * self.scale.to(active.dtype)


def _slot_means(counts: Tensor, slots: int, rows: int) -> Tensor:
    """[items, slots, rows]: averages a video's clips into slots, or repeats them to fill them."""
    steps = torch.arange(slots + 1, device=counts.device)
    edges = (steps * counts[:, None] / slots).round().minimum(counts[:, None] - 1)
    first = edges[:, :-1, None]
    last = edges[:, 1:, None].maximum(first + 1)
    row = torch.arange(rows, device=counts.device)
    return ((first <= row) & (row < last)) / (last - first)

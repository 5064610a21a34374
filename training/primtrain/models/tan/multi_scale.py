"""MS-2D-TAN (Zhang et al. 2021), in the variant that Li et al. (2023) train.

Each scale has a map indexed by start and length, in steps twice as long as the last scale's.
"""

import math
from itertools import pairwise

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from primtrain.models import ModelConfig
from primtrain.models.layers.fourier import fourier_convolution
from primtrain.models.layers.lstm import Lstm
from primtrain.models.moment_maps import TYPICAL_LOGIT, MomentMap
from primtrain.models.tan.clip_encoder import project_clips, similarity_layer
from primtrain.models.tan.moment_features import MomentFeatures
from primtrain.models.tan.query_encoder import mean_state, word_vectors

_LEAST_FOURIER_KERNEL = 9


class MultiScaleTan(nn.Module):
    """Reads a video of any length without resampling, and finds moments of up to `clips` clips."""

    nms_threshold = 0.49

    def __init__(self, config: ModelConfig) -> None:
        super().__init__()
        width = config.width
        self._anchors = config.anchors
        self.word_vectors = word_vectors(config)
        self.lstm = Lstm(
            config.word_dim, width // 2, config.lstm_layers, batch_first=True, bidirectional=True
        )
        self.query = nn.Sequential(
            nn.Dropout(config.dropout), *_dense(2 * (width // 2), width, width), nn.ReLU()
        )
        self.clip = nn.Linear(config.feature_dim, width)
        self.similarity = similarity_layer(config)
        self.moment_features = MomentFeatures(width, config.clips, config.anchors)
        scales = math.ceil(math.log2(config.clips / config.anchors)) + 1
        self.scales = nn.ModuleList(_Scale(config) for _ in range(scales))
        self._initialise()
        if config.initialisation == "balanced":
            self._balance()

    def forward(self, words: Tensor, features: Tensor, counts: Tensor) -> list[MomentMap]:
        query = self.query(mean_state(self.lstm, self.word_vectors(words), words))
        moments = self.moment_features(project_clips(features, self.clip, self.similarity).relu())
        clips = features.shape[1]
        # A table of each moment's row in `moments`. Moments past the video's end get row 0.
        starts, ends = torch.tensor(self.moment_features.spans(clips), device=counts.device).T
        rows = starts.new_zeros(clips, (self._anchors << len(self.scales)) // 2 + 1)
        rows[starts, ends - starts] = torch.arange(len(starts), device=counts.device)

        maps = []
        for number, scale in enumerate(self.scales):
            step = 2**number
            start, length = torch.meshgrid(
                torch.arange(0, clips, step, device=counts.device),
                torch.arange(1, self._anchors + 1, device=counts.device) * step,
                indexing="ij",
            )
            valid = start + length <= counts[:, None, None]
            cells = moments.index_select(1, rows[start, length].flatten()).unflatten(1, start.shape)
            spans = torch.stack([start, start + length], 2).flatten(0, 1).to(features.dtype)
            logits = scale(query, cells, valid).flatten(1)
            maps.append(MomentMap(logits, spans.expand(len(words), -1, -1), valid.flatten(1)))
        return maps

    def _initialise(self) -> None:
        for name, weight in self.named_parameters():
            if "bias" in name:
                nn.init.zeros_(weight)
            elif name.startswith(("lstm", "query.1")) or ".gate." in name:
                nn.init.xavier_normal_(weight)
            elif not name.startswith("word_vectors"):
                nn.init.kaiming_normal_(weight)

    def _balance(self) -> None:
        nn.init.normal_(self.clip.weight, std=0.2)
        for scale in self.scales:
            assert isinstance(scale, _Scale)
            nn.init.constant_(scale.head[-1].get_parameter("bias"), TYPICAL_LOGIT)


class _Scale(nn.Module):
    def __init__(self, config: ModelConfig) -> None:
        super().__init__()
        width = config.width
        self.moment = nn.Linear(width, width)
        self.dropout = nn.Dropout(config.dropout)
        self.layers = nn.ModuleList(
            _GatedConvolution(width, config.kernel) for _ in range(config.depth)
        )
        self.head = nn.Sequential(*_dense(width, math.ceil(width / 2), math.ceil(width / 4), 1))

    def forward(self, query: Tensor, cells: Tensor, valid: Tensor) -> Tensor:
        """From features [items, starts, lengths, width] to logits [items, starts, lengths]."""
        fused = query[:, None, None] * self.dropout(self.moment(cells))
        grid = self.dropout(F.normalize(fused, dim=3)).permute(0, 3, 1, 2)
        for layer in self.layers:
            # Mask before every layer, so that a video's scores do not depend on padding.
            grid = layer(grid * valid[:, None])
        logits: Tensor = self.head(grid.permute(0, 2, 3, 1))
        return logits.squeeze(3)


class _GatedConvolution(nn.Module):
    def __init__(self, width: int, kernel: int) -> None:
        super().__init__()
        self.convolution = nn.Conv2d(width, width, kernel, padding=kernel // 2)
        self.gate = nn.Conv2d(width, 1, kernel, padding=kernel // 2)

    def forward(self, grid: Tensor) -> Tensor:
        if self.gate.kernel_size[0] < _LEAST_FOURIER_KERNEL:
            return F.relu(self.convolution(grid)) * torch.sigmoid(self.gate(grid))
        weight, bias = (
            torch.cat([self.convolution.get_parameter(name), self.gate.get_parameter(name)])
            for name in ("weight", "bias")
        )
        both = fourier_convolution(grid, weight, bias)
        return F.relu(both[:, :-1]) * torch.sigmoid(both[:, -1:])


def _dense(*widths: int) -> list[nn.Module]:
    """Linear layers, with ReLU between them."""
    layers = [layer for pair in pairwise(widths) for layer in (nn.Linear(*pair), nn.ReLU())]
    return [*layers[:-1]]

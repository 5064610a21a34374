"""The two TANs on our weights, batched, in the way that their descriptions suggest."""

import math
from typing import Any

import torch
from torch import Tensor
from torch.nn import functional as F

from primtrain import MomentMap
from primtrain.models.tan.query_encoder import last_state, mean_state
from primtrain.models.tan.single_scale import _slot_means


def tan(model: Any, words: Tensor, features: Tensor, counts: Tensor) -> list[MomentMap]:
    """Full maps, filled a diagonal at a time, and window counts worked out in each layer."""
    side, device = model._side, features.device
    slots = _slot_means(counts, 256, features.shape[1]).to(features) @ F.normalize(features, dim=2)
    moments = F.avg_pool1d(model.clip(slots).relu().mT, 256 // side)
    grid = moments.new_zeros(*moments.shape, side)
    valid = moments.new_zeros(len(words), 1, side, side)
    for length, lengthen in enumerate(model.moment_features.chain):
        moments = lengthen(moments)
        starts = torch.arange(side - length, device=device)
        grid[:, :, starts, starts + length] = moments
        valid[:, :, starts, starts + length] = 1

    query = model.query(last_state(model.lstm, model.word_vectors(words), words))
    fused = query[:, :, None, None] * _pointwise(model.moment, grid)
    grid = F.normalize(fused, dim=1) * valid
    for number, layer in enumerate(model.layers):
        weight, bias = layer.convolution.weight, layer.convolution.bias
        width, _, kernel, _ = weight.shape
        padding = 0 if number else len(model.layers) * (kernel - 1) // 2
        inputs = F.conv2d(valid, valid.new_ones(1, 1, kernel, kernel), padding=padding).round()
        valid = (inputs > 0).to(inputs)
        balance = kernel**2 * (1 if number else math.sqrt(width))
        scale = balance * valid / inputs.clamp(min=1)
        grid = F.conv2d(grid, weight, bias, padding=padding).relu() * scale
    logits = _pointwise(model.head, grid).flatten(1)[:, model.cells]
    spans = model.spans * counts[:, None, None]
    return [MomentMap(logits, spans, torch.ones_like(logits, dtype=torch.bool))]


def ms_tan(model: Any, words: Tensor, features: Tensor, counts: Tensor) -> list[MomentMap]:
    """Maps filled a column at a time, the query read again for each, and direct convolutions."""
    clips, device = features.shape[1], features.device
    by_length, moments = {}, model.clip(F.normalize(features, dim=2)).relu().mT
    for step, lengthen in zip(
        model.moment_features._steps, model.moment_features.chain, strict=True
    ):
        if step.length <= clips:
            moments = lengthen(moments)
            by_length[step.length] = moments, step.spacing

    maps = []
    for number, scale in enumerate(model.scales):
        step = 2**number
        starts = torch.arange(0, clips, step, device=device)[:, None]
        ends = starts + torch.arange(1, model._anchors + 1, device=device) * step
        grid = moments.new_zeros(*moments.shape[:2], *ends.shape)
        for column in range(min(model._anchors, clips // step)):
            of_length, spacing = by_length[(column + 1) * step]
            of_length = of_length[:, :, :: step // spacing]
            grid[:, :, : of_length.shape[2], column] = of_length
        valid = ends <= counts[:, None, None]
        query = model.query(mean_state(model.lstm, model.word_vectors(words), words))
        grid = F.normalize(query[:, :, None, None] * _pointwise(scale.moment, grid), dim=1)
        for layer in scale.layers:
            grid = grid * valid[:, None]
            grid = layer.convolution(grid).relu() * layer.gate(grid).sigmoid()
        logits = scale.head(grid.permute(0, 2, 3, 1)).flatten(1)
        spans = torch.stack(torch.broadcast_tensors(starts, ends), 2).flatten(0, 1).float()
        maps.append(MomentMap(logits, spans.expand(len(words), -1, -1), valid.flatten(1)))
    return maps


def _pointwise(layer: Any, grid: Tensor) -> Tensor:
    return F.conv2d(grid, layer.weight[:, :, None, None], layer.bias)

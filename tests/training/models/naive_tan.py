"""2D-TAN and MS-2D-TAN as they are described: one video, and one moment, at a time."""

from itertools import pairwise

import torch
from torch.nn import functional as F


def naive_tan(model, config, words, features):
    """{(start, end): logit} for one unpadded item, in shares of its duration."""
    count, side = len(features), config.clips
    rows = F.normalize(features, dim=1)
    edges = [min(round(slot * count / 256), count - 1) for slot in range(257)]
    slots = [rows[a:b].mean(0) if a < b else rows[a] for a, b in pairwise(edges)]
    clips = model.clip(torch.stack(slots)).relu().view(side, 256 // side, -1).mean(1)
    query = model.query(model.lstm(model.word_vectors(words))[0][-1])

    grid, valid = clips.new_zeros(config.width, side, side), clips.new_zeros(1, side, side)
    moments = moment_features(model, config, clips)
    for (start, end), feature in moments.items():
        grid[:, start, end - 1] = F.normalize(query * model.moment(feature), dim=0)
        valid[0, start, end - 1] = 1
    window = clips.new_ones(1, 1, config.kernel, config.kernel)
    for number, layer in enumerate(model.layers):
        padding = config.depth * (config.kernel - 1) // 2 if number == 0 else 0
        grid = F.conv2d(grid, layer.convolution.weight, layer.convolution.bias, padding=padding)
        inputs = F.conv2d(valid, window, padding=padding)
        valid = (inputs > 0).to(clips.dtype)
        grid = grid.relu() / inputs.clamp(min=1) * valid
    return {(a / side, b / side): model.head(grid[:, a, b - 1])[0] for a, b in moments}


def moment_features(model, config, clips):
    """{(start, end): feature}. Past `anchors`, each doubling of the length halves the density."""
    moments, chain, steps = {}, clips.T, iter(model.moment_features.chain)
    spacing = 1
    for length in range(1, config.clips + 1):
        spacing *= 2 if length > config.anchors * spacing else 1
        if length % spacing:
            continue
        if config.moment_features == "conv":
            chain = next(steps)(chain)
        for number, start in enumerate(range(0, len(clips) - length + 1, spacing)):
            pooled = clips[start : start + length].amax(0)
            moments[start, start + length] = (
                chain[:, number] if config.moment_features == "conv" else pooled
            )
    return moments


def naive_ms_tan(model, config, words, features):
    """For each scale, {(start, end): logit} in clips."""
    clips = model.clip(F.normalize(features, dim=1)).relu()
    query = model.query(model.lstm(model.word_vectors(words))[0].mean(0))
    maps = []
    for number, scale in enumerate(model.scales):
        step = 2**number
        cells = {
            (row, column): (row * step, (row + column + 1) * step)
            for row in range(len(clips))
            for column in range(config.anchors)
            if (row + column + 1) * step <= len(clips)
        }
        grid = clips.new_zeros(config.width, len(clips), config.anchors)
        valid = torch.zeros_like(grid)
        for (row, column), (start, end) in cells.items():
            fused = query * scale.moment(clips[start:end].amax(0))
            grid[:, row, column], valid[:, row, column] = F.normalize(fused, dim=0), 1
        for layer in scale.layers:
            grid = layer.convolution(grid).relu() * layer.gate(grid).sigmoid() * valid
        maps.append({span: scale.head(grid[:, r, c])[0] for (r, c), span in cells.items()})
    return maps

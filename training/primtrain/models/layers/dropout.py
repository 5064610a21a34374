"""Dropout that is cheap on a CPU, where PyTorch's own takes a tenth of a small model's step."""

import math

import torch
from torch import Tensor, nn
from torch.nn import functional as F

_LEVELS = 2**16


class Dropout(nn.Module):
    """Uses 16 random bits for each value, so the rate is rounded down to a multiple of 1/65,536."""

    def __init__(self, rate: float) -> None:
        super().__init__()
        self.rate = rate

    def forward(self, values: Tensor) -> Tensor:
        if not (self.training and self.rate):
            return values
        if not values.is_cpu:
            return F.dropout(values, self.rate)
        count, dropped_levels = values.numel(), int(self.rate * _LEVELS)
        draws = torch.empty(math.ceil(count / 4), dtype=torch.int64).random_(-(2**63), None)
        levels = draws.view(torch.int16)[:count].view(values.shape).float()
        # Arithmetic gives the 0 or 1 several times faster than a comparison and a cast would.
        kept = levels.add_(_LEVELS // 2 + 1 - dropped_levels).clamp_(0, 1).to(values.dtype)
        return values * kept.mul_(_LEVELS / (_LEVELS - dropped_levels))

"""An LSTM that mixed precision leaves alone."""

from typing import Any

import torch
from torch import nn


class Lstm(nn.LSTM):
    """Some CPUs have no bf16 kernel for it, and cuDNN's may take fp16, where gradients vanish."""

    def forward(self, *inputs: Any) -> Any:
        with torch.autocast(inputs[0].data.device.type, enabled=False):
            return super().forward(*inputs)

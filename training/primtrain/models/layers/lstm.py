"""An LSTM that runs outside autocast."""

from typing import Any

import torch
from torch import nn


class Lstm(nn.LSTM):
    """Some CPUs have no bf16 LSTM kernel, and cuDNN may use fp16, in which gradients vanish."""

    def forward(self, *inputs: Any) -> Any:
        with torch.autocast(inputs[0].data.device.type, enabled=False):
            return super().forward(*inputs)

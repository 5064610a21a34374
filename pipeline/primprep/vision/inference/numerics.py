"""Run a model in a given precision, and check that its outputs are finite."""

from collections.abc import Iterator
from contextlib import contextmanager

import torch
from torch import Tensor, nn
from torch.nn.attention import SDPBackend, sdpa_kernel

from primschema.errors import PrimError

_DTYPES = {"fp32": torch.float32, "fp16": torch.float16, "bf16": torch.bfloat16}
# cuDNN's attention is left out, because it makes a new plan for each shape of batch.
_ATTENTION = [SDPBackend.FLASH_ATTENTION, SDPBackend.EFFICIENT_ATTENTION, SDPBackend.MATH]


def autocast(device: torch.device, precision: str) -> torch.autocast:
    return torch.autocast(device.type, _DTYPES[precision], enabled=precision != "fp32")


def cast_linear_layers(model: nn.Module, precision: str) -> None:
    """Cast the weights of linear layers once. Autocast would cast them again for every batch."""
    for layer in model.modules():
        for name, weight in layer.named_parameters(recurse=False):
            if isinstance(layer, nn.Linear) or name.startswith("in_proj_"):
                weight.data = weight.data.to(_DTYPES[precision])


@contextmanager
def inference_kernels() -> Iterator[None]:
    """Use deterministic kernels, and turn off TF32, which has only a 10-bit mantissa."""
    exact = torch.backends.cudnn.flags(enabled=True, deterministic=True, allow_tf32=False)
    with exact, sdpa_kernel(_ATTENTION):
        yield


def require_finite(values: Tensor, what: str, precision: str) -> None:
    if not values.isfinite().all():
        remedy = "Check the weights." if precision != "fp16" else "Use bf16 or fp32."
        raise PrimError(f"{what} are not finite in {precision}. {remedy}")

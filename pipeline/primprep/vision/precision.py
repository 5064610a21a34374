"""Running a model at a named precision, and refusing what overflows it."""

from contextlib import AbstractContextManager

import torch
from torch import Tensor

from primschema.errors import PrimError

_DTYPES = {"fp32": torch.float32, "fp16": torch.float16, "bf16": torch.bfloat16}


def autocast(device: torch.device, precision: str) -> torch.autocast:
    return torch.autocast(device.type, _DTYPES[precision], enabled=precision != "fp32")


def exact_convolutions() -> AbstractContextManager[None]:
    """By default cuDNN would compute "fp32" convolutions in TF32, with a 10-bit mantissa."""
    return torch.backends.cudnn.flags(enabled=True, deterministic=True, allow_tf32=False)


def require_finite(values: Tensor, what: str, precision: str) -> None:
    if not values.isfinite().all():
        remedy = "Check the weights." if precision != "fp16" else "Use bf16 or fp32."
        raise PrimError(f"{what} are not finite in {precision}. {remedy}")

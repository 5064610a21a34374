"""Where a run computes, and in which precision."""

import os
from dataclasses import dataclass
from typing import Self

import torch

from primschema import PrimError
from primtrain.loop.ranks import Ranks

_GPU_WORKERS = 4


@dataclass(frozen=True)
class Hardware:
    device: torch.device
    workers: int
    precision: str
    ranks: Ranks

    @classmethod
    def choose(cls, device: str, workers: int | None, precision: str = "fp32") -> Self:
        """Make the automatic choices, and refuse a device or precision that the machine lacks."""
        chosen = _find_device(device)
        on_gpu = chosen.type == "cuda"
        has_bf16 = on_gpu and torch.cuda.get_device_capability(chosen) >= (8, 0)
        if precision == "auto":
            precision = "bf16" if has_bf16 else "fp32"
        if precision == "bf16" and on_gpu and not has_bf16:
            raise PrimError(f"{chosen} has no bf16 arithmetic. Use `precision='fp32'`.")
        if workers is None:
            workers = min(_GPU_WORKERS, usable_cores() - 1) if on_gpu else 0
        if on_gpu:
            _prepare_gpu(chosen)
        return cls(chosen, workers, precision, Ranks.join(chosen))

    def autocast(self) -> torch.autocast:
        return torch.autocast(self.device.type, torch.bfloat16, self.precision == "bf16")

    def seed(self, seed: int) -> None:
        """Unlike `torch.manual_seed`, this is cheap enough for every step."""
        torch.default_generator.manual_seed(seed)
        if self.device.type == "cuda":
            torch.cuda.manual_seed(seed)


def usable_cores() -> int:
    """Those that this process may run on. A cluster's job often has few of its machine's."""
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def _prepare_gpu(device: torch.device) -> None:
    torch.cuda.set_device(device)  # Otherwise pinning memory would also open a context on GPU 0.
    # By default cuDNN computes "fp32" convolutions and LSTMs in TF32, with a 10-bit mantissa.
    torch.backends.cudnn.allow_tf32 = False
    # cuDNN's attention makes a new plan for each shape, and almost every batch has a new shape.
    torch.backends.cuda.enable_cudnn_sdp(False)


def _find_device(name: str) -> torch.device:
    if name == "auto":
        name = "cuda" if torch.cuda.is_available() else "cpu"
    if name == "cpu":
        return torch.device(name)
    index = int(name.partition(":")[2] or os.environ.get("LOCAL_RANK", "0"))
    if index >= (count := torch.cuda.device_count()):
        raise PrimError(
            f"This process needs cuda:{index}, but PyTorch finds {count} GPUs. Use `device='cpu'`."
        )
    return torch.device("cuda", index)

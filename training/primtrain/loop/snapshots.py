"""The state that an interrupted run resumes from, and how it is saved with safetensors."""

import json
from collections import defaultdict
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import NamedTuple, Self

import safetensors.torch
import torch
from torch import Tensor, nn

Tensors = dict[str, Tensor]

# The prefix of each group of tensors in the file, and the field of Snapshot that holds it.
_GROUPS = {"weights": "weights", "kept": "kept", "moments": "optimizer_state"}


@dataclass
class Progress:
    """How far a phase of training has come."""

    steps: int = 0
    epochs: int = 0
    loss_sum: float = 0.0
    """The sum over the steps of the unfinished epoch."""
    kept_epoch: int = 0
    least_error: float | None = None


class Snapshot(NamedTuple):
    progress: Progress
    weights: Tensors
    kept: Tensors
    """The weights of the best epoch so far."""
    optimizer_state: Tensors


class ResumePoint(NamedTuple):
    snapshot: Snapshot
    earlier_epochs: list[int]
    """The epoch that each finished phase kept."""
    log_lines: int

    def to_bytes(self) -> bytes:
        tensors = {
            f"{prefix}/{name}": tensor
            for prefix, field in _GROUPS.items()
            for name, tensor in getattr(self.snapshot, field).items()
        }
        fields = self._asdict() | {"snapshot": asdict(self.snapshot.progress)}
        return safetensors.torch.save(tensors, {"resume": json.dumps(fields)})

    @classmethod
    def read(cls, path: Path) -> Self:
        groups: dict[str, Tensors] = {field: {} for field in _GROUPS.values()}
        with safetensors.safe_open(path, "pt") as file:
            fields = json.loads(file.metadata()["resume"])
            for key in file.offset_keys():
                prefix, _, name = key.partition("/")
                groups[_GROUPS[prefix]][name] = file.get_tensor(key).clone()
        return cls(**fields | {"snapshot": Snapshot(Progress(**fields["snapshot"]), **groups)})


def weights_of(model: nn.Module) -> Tensors:
    return {name: _copy(tensor) for name, tensor in model.state_dict().items()}


def optimizer_state_of(optimizer: torch.optim.Optimizer) -> Tensors:
    return {
        f"{number}/{name}": _copy(tensor)
        for number, state in optimizer.state_dict()["state"].items()
        for name, tensor in state.items()
    }


def load_optimizer_state(optimizer: torch.optim.Optimizer, saved: Tensors) -> None:
    state: dict[int, Tensors] = defaultdict(dict)
    for key, tensor in saved.items():
        number, _, name = key.partition("/")
        state[int(number)][name] = tensor
    optimizer.load_state_dict(optimizer.state_dict() | {"state": dict(state)})


def _copy(tensor: Tensor) -> Tensor:
    """A contiguous copy on the CPU. safetensors refuses tied or strided weights."""
    return tensor.to("cpu", copy=True, memory_format=torch.contiguous_format)

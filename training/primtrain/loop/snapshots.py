"""All that an interrupted run needs in order to go on, and its form as a safetensors file."""

import json
from collections import defaultdict
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import NamedTuple, Self

import safetensors.torch
import torch
from torch import Tensor, nn

Tensors = dict[str, Tensor]

_GROUPS = ("weights", "kept", "moments")


@dataclass
class Progress:
    """How far a stage has come."""

    steps: int = 0
    epochs: int = 0
    loss_sum: float = 0.0
    """Over the steps of the unfinished epoch."""
    kept_epoch: int = 0
    least_error: float | None = None


class Snapshot(NamedTuple):
    progress: Progress
    weights: Tensors
    kept: Tensors
    """The weights of the best epoch so far."""
    moments: Tensors
    """The optimiser's state."""


class ResumePoint(NamedTuple):
    snapshot: Snapshot
    earlier_epochs: list[int]
    """The epoch that each finished stage kept."""
    log_lines: int

    def to_bytes(self) -> bytes:
        tensors = {
            f"{group}/{name}": tensor
            for group in _GROUPS
            for name, tensor in getattr(self.snapshot, group).items()
        }
        fields = self._asdict() | {"snapshot": asdict(self.snapshot.progress)}
        return safetensors.torch.save(tensors, {"resume": json.dumps(fields)})

    @classmethod
    def read(cls, path: Path) -> Self:
        groups: dict[str, Tensors] = {group: {} for group in _GROUPS}
        with safetensors.safe_open(path, "pt") as file:
            fields = json.loads(file.metadata()["resume"])
            for key in file.offset_keys():
                group, _, name = key.partition("/")
                groups[group][name] = file.get_tensor(key).clone()
        return cls(**fields | {"snapshot": Snapshot(Progress(**fields["snapshot"]), **groups)})


def weights_of(model: nn.Module) -> Tensors:
    return {name: _copy(tensor) for name, tensor in model.state_dict().items()}


def moments_of(optimizer: torch.optim.Optimizer) -> Tensors:
    return {
        f"{number}/{name}": _copy(tensor)
        for number, state in optimizer.state_dict()["state"].items()
        for name, tensor in state.items()
    }


def load_moments(optimizer: torch.optim.Optimizer, moments: Tensors) -> None:
    state: dict[int, Tensors] = defaultdict(dict)
    for key, tensor in moments.items():
        number, _, name = key.partition("/")
        state[int(number)][name] = tensor
    optimizer.load_state_dict(optimizer.state_dict() | {"state": dict(state)})


def _copy(tensor: Tensor) -> Tensor:
    """Safetensors takes neither tied nor strided weights."""
    return tensor.to("cpu", copy=True, memory_format=torch.contiguous_format)

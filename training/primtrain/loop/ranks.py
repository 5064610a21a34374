"""The processes of one run under torchrun. A single process is one rank, and talks to nobody."""

import atexit
import os
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from typing import Any, Self, TypeVar

import torch
from torch import Tensor, nn
from torch import distributed as dist

from primschema import PrimError
from primschema._shared.console import hush

Value = TypeVar("Value")


@dataclass(frozen=True)
class Ranks:
    own: int = 0
    count: int = 1

    @classmethod
    def current(cls) -> Self:
        """From the process group, or from torchrun's variables if that is yet to be made."""
        if dist.is_available() and dist.is_initialized():
            return cls(dist.get_rank(), dist.get_world_size())
        return cls(int(os.environ.get("RANK", 0)), int(os.environ.get("WORLD_SIZE", 1)))

    @classmethod
    def join(cls, device: torch.device) -> Self:
        ranks = cls.current()
        if ranks.count > 1 and not dist.is_initialized():
            dist.init_process_group("cpu:gloo,cuda:nccl" if device.type == "cuda" else "gloo")
            atexit.register(dist.destroy_process_group)
        if not ranks.leads:
            hush()
        return ranks

    @property
    def leads(self) -> bool:
        """The leader alone writes files and messages."""
        return self.own == 0

    def share(self, values: Sequence[Value]) -> Sequence[Value]:
        return values[self.own :: self.count]

    def gather(self, share: list[Value]) -> list[Value]:
        """Undo `share`, on every rank."""
        if self.count == 1:
            return share
        shares: list[Any] = [None] * self.count
        dist.all_gather_object(shares, share)
        total = sum(map(len, shares))
        return [shares[place % self.count][place // self.count] for place in range(total)]

    def on_leader(self, work: Callable[[], Value]) -> Value:
        """Every rank gets the leader's result, or its error, so that none is left waiting."""
        if self.count == 1:
            return work()
        outcome: list[Any] = [None, None]
        if self.leads:
            try:
                outcome[0] = work()
            except (PrimError, OSError) as error:
                outcome[1] = error
        dist.broadcast_object_list(outcome)
        if outcome[1]:
            raise outcome[1]
        result: Value = outcome[0]
        return result

    def copy_leader(self, model: nn.Module) -> None:
        if self.count > 1:
            for tensor in model.state_dict().values():
                dist.broadcast(tensor, 0)

    def sum_step(self, parameters: Iterable[nn.Parameter], loss: Tensor) -> Tensor:
        """Sum the gradients, in place, and the loss.

        Not DistributedDataParallel, which cannot follow MAML's inner steps, and hangs when a rank
        has nothing to do. A weight that no rank used keeps no gradient, as on one rank.
        """
        if self.count == 1:
            return loss
        weights = [weight for weight in parameters if weight.requires_grad]
        used = loss.new_tensor([weight.grad is not None for weight in weights])
        gradients = [torch.zeros_like(w) if w.grad is None else w.grad for w in weights]
        parts = [loss, used, *gradients]
        flat = torch.cat([part.flatten() for part in parts])
        dist.all_reduce(flat)
        loss, used, *sums = flat.split([part.numel() for part in parts])
        for weight, gradient, total, users in zip(
            weights, gradients, sums, used.tolist(), strict=True
        ):
            weight.grad = gradient.copy_(total.view_as(weight)) if users else None
        return loss[0]

"""The processes of a run under torchrun. A run in a single process has one rank."""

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
    index: int = 0
    count: int = 1

    @classmethod
    def current(cls) -> Self:
        """Read from the process group, or from torchrun's variables if there is no group yet."""
        if dist.is_available() and dist.is_initialized():
            return cls(dist.get_rank(), dist.get_world_size())
        return cls(int(os.environ.get("RANK", 0)), int(os.environ.get("WORLD_SIZE", 1)))

    @classmethod
    def join(cls, device: torch.device) -> Self:
        ranks = cls.current()
        if ranks.count > 1 and not dist.is_initialized():
            dist.init_process_group("cpu:gloo,cuda:nccl" if device.type == "cuda" else "gloo")
            atexit.register(dist.destroy_process_group)
        if not ranks.is_leader:
            hush()
        return ranks

    @property
    def is_leader(self) -> bool:
        """Only the leader, rank 0, writes files and messages."""
        return self.index == 0

    def share(self, values: Sequence[Value]) -> Sequence[Value]:
        """This rank's share, when the values are dealt to the ranks in turn."""
        return values[self.index :: self.count]

    def gather(self, share: list[Value]) -> list[Value]:
        """Undo `share`: give every rank all the values, in their first order."""
        if self.count == 1:
            return share
        shares: list[Any] = [None] * self.count
        dist.all_gather_object(shares, share)
        total = sum(map(len, shares))
        return [shares[place % self.count][place // self.count] for place in range(total)]

    def on_leader(self, work: Callable[[], Value]) -> Value:
        """Run `work` on the leader. Every rank gets its result or its error, so none hangs."""
        if self.count == 1:
            return work()
        outcome: list[Any] = [None, None]
        if self.is_leader:
            try:
                outcome[0] = work()
            except (PrimError, OSError) as error:
                outcome[1] = error
        dist.broadcast_object_list(outcome)
        if outcome[1]:
            raise outcome[1]
        result: Value = outcome[0]
        return result

    def broadcast_weights(self, model: nn.Module) -> None:
        if self.count > 1:
            for tensor in model.state_dict().values():
                dist.broadcast(tensor, 0)

    def sum_gradients(self, parameters: Iterable[nn.Parameter], loss: Tensor) -> Tensor:
        """Sum the gradients over the ranks, in place, and return the summed loss.

        DistributedDataParallel cannot do this: it does not follow MAML's inner steps, and it hangs
        when a rank has no work. A weight that no rank used gets no gradient, as on one rank.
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

"""Replay a loss and its gradient from a CUDA graph, for steps that kernel launches would bound."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor, nn
from torch.func import functional_call

from primschema import PrimError

Work = Callable[[], None]
Capture = Callable[[Work], Work]
"""Records the kernels that some work launches, and gives a function that launches them again."""

_WARM_UP_STEPS = 3
_CHECKED_REPLAYS = 2
"""The second has other inputs than were captured, so it shows a value that the graph froze."""
_TOLERANCE = 2e-3
_REMEDY = "Run it again with `cuda_graph=False`, which resumes the run."


class CudaCapture:
    """Its graphs share their working memory, since only one runs at a time."""

    def __init__(self) -> None:
        # A pool reuses memory only for the stream that freed it.
        self._pool, self._side = torch.cuda.graph_pool_handle(), torch.cuda.Stream()

    def __call__(self, work: Work) -> Work:
        side, graph = self._side, torch.cuda.CUDAGraph()
        side.wait_stream(torch.cuda.current_stream())
        with torch.cuda.stream(side):
            for _ in range(_WARM_UP_STEPS):
                work()
        torch.cuda.current_stream().wait_stream(side)
        # The loader's thread pins memory meanwhile, which the default mode would refuse.
        with torch.cuda.graph(graph, self._pool, side, capture_error_mode="thread_local"):
            work()
        return graph.replay


@dataclass
class _Graph:
    inputs: list[Tensor]
    replay: Work
    checks_left: int = _CHECKED_REPLAYS


class ReplayedLoss:
    """Gives what `loss(tensors)` gives, with one graph for each set of shapes.

    `loss` must launch the same kernels whatever the tensors hold. The first replays of each graph
    are checked against it.
    """

    def __init__(
        self, model: nn.Module, loss: Callable[[Sequence[Tensor]], Tensor], capture: Capture
    ) -> None:
        self._loss, self._capture = _ModelLoss(model, loss), capture
        named = {name: each for name, each in self._loss.named_parameters() if each.requires_grad}
        self._names, self._weights = list(named), list(named.values())
        self._graphs: dict[tuple[torch.Size, ...], _Graph] = {}
        # Every graph writes here: the loss, and then all the gradients, flattened.
        self._sizes = [1, *(weight.numel() for weight in self._weights)]
        self._output = self._weights[0].new_empty(sum(self._sizes))
        self._is_used: list[bool] = []

    def __call__(self, tensors: Sequence[Tensor]) -> Tensor:
        shapes = tuple(tensor.shape for tensor in tensors)
        if shapes not in self._graphs:
            self._graphs[shapes] = self._record([tensor.clone() for tensor in tensors])
        graph = self._graphs[shapes]
        for held, tensor in zip(graph.inputs, tensors, strict=True):
            held.copy_(tensor)
        if graph.checks_left:
            graph.checks_left -= 1
            self._replay_and_check(graph)
        else:
            graph.replay()
        # A copy, since the next replay overwrites it.
        value, *flat = self._output.clone().split(self._sizes)
        parts = zip(flat, self._weights, self._is_used, strict=True)
        gradients = [part.view_as(weight) if is_used else None for part, weight, is_used in parts]
        loss: Tensor = _Known.apply(value[0], gradients, *self._weights)
        return loss

    def _compute(self, inputs: list[Tensor]) -> None:
        # While an earlier loss lives, the weights' own autograd nodes belong to the default stream,
        # and a capture that reaches them fails. These aliases have the same memory and new nodes.
        aliases = [weight.detach().requires_grad_() for weight in self._weights]
        value = functional_call(self._loss, dict(zip(self._names, aliases, strict=True)), (inputs,))
        found = torch.autograd.grad(value, aliases, allow_unused=True)
        self._is_used = [gradient is not None for gradient in found]
        pairs = zip(found, self._weights, strict=True)
        gradients = (torch.zeros_like(weight) if each is None else each for each, weight in pairs)
        torch.cat([part.flatten() for part in (value.detach(), *gradients)], out=self._output)

    def _record(self, inputs: list[Tensor]) -> _Graph:
        try:
            with self._same_dropout_afterwards():
                return _Graph(inputs, self._capture(lambda: self._compute(inputs)))
        except RuntimeError as error:
            reason = str(error).partition("\n")[0]
            raise PrimError(f"Cannot capture a CUDA graph ({reason}). {_REMEDY}") from error

    def _replay_and_check(self, graph: _Graph) -> None:
        with self._same_dropout_afterwards():
            self._compute(graph.inputs)
        expected = self._output.clone()
        self._output.zero_()  # Otherwise an empty graph would pass.
        graph.replay()
        if (self._output - expected).norm() > _TOLERANCE * expected[1:].norm():
            raise PrimError(f"A CUDA graph gives other gradients than eager PyTorch. {_REMEDY}")

    def _same_dropout_afterwards(self) -> Any:
        """So that a resumed run, which captures at other steps, draws the same numbers."""
        return torch.random.fork_rng([self._output.device] if self._output.is_cuda else [])


class _ModelLoss(nn.Module):
    """Lets `functional_call` exchange the model's weights for the time of a loss."""

    def __init__(self, model: nn.Module, loss: Callable[[Sequence[Tensor]], Tensor]) -> None:
        super().__init__()
        self.model, self._loss = model, loss

    def forward(self, tensors: Sequence[Tensor]) -> Tensor:
        return self._loss(tensors)


class _Known(torch.autograd.Function):
    """A loss whose gradients are known already."""

    @staticmethod
    def forward(ctx: Any, value: Tensor, gradients: list[Tensor | None], *_: Tensor) -> Tensor:
        ctx.gradients = gradients
        return value.clone()

    @staticmethod
    def backward(ctx: Any, scale: Tensor) -> tuple[Tensor | None, ...]:
        return None, None, *(None if each is None else scale * each for each in ctx.gradients)

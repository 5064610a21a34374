"""MAML, first-order MAML and Reptile, for any `nn.Module`.

Each function takes one episode and returns a scalar whose gradient is that method's
meta-gradient, so the outer step is an ordinary `backward()` and any optimiser. The inner steps are
plain gradient descent on every parameter that requires a gradient, and leave the model's own
parameters as they are.

Loop over episodes: under `torch.vmap`, an affine LayerNorm gives a wrong second-order gradient.
"""

from collections.abc import Callable
from contextlib import nullcontext
from typing import Any, TypeVar

import torch
from torch import Tensor, nn
from torch.backends import cudnn
from torch.func import functional_call
from torch.nn.attention import SDPBackend, sdpa_kernel

Batch = TypeVar("Batch")
LossFunction = Callable[[Any, Batch], Tensor]
"""`loss(model, batch)`: a scalar."""

_Weights = dict[str, Tensor]


def maml_loss(
    model: nn.Module,
    loss: LossFunction[Batch],
    support: Batch,
    query: Batch,
    *,
    inner_lr: float,
    inner_steps: int = 1,
) -> Tensor:
    """The query loss after adapting to the support set, differentiable through the adaptation."""
    learner = _Learner(model, loss)
    # Neither the fused attention kernels nor cuDNN's recurrent ones have a second derivative.
    recurrent = any(isinstance(module, nn.RNNBase) for module in model.modules())
    with sdpa_kernel(SDPBackend.MATH), cudnn.flags(enabled=False) if recurrent else nullcontext():
        adapted = learner.adapt(support, inner_lr, inner_steps, second_order=True)
    return learner.loss_at(adapted, query)


def fomaml_loss(
    model: nn.Module,
    loss: LossFunction[Batch],
    support: Batch,
    query: Batch,
    *,
    inner_lr: float,
    inner_steps: int = 1,
) -> Tensor:
    """The value of `maml_loss`, with the query loss's gradient at the adapted weights."""
    learner = _Learner(model, loss)
    adapted = learner.adapt(support, inner_lr, inner_steps, second_order=False)
    return learner.loss_at(adapted, query)


def reptile_loss(
    model: nn.Module,
    loss: LossFunction[Batch],
    support: Batch,
    *,
    inner_lr: float,
    inner_steps: int,
) -> Tensor:
    """The mean loss of the inner steps, with Reptile's update as its gradient.

    The gradient is (initial - adapted) / (inner_lr * inner_steps). So SGD at the rate
    epsilon * inner_lr * inner_steps moves epsilon of the way to the adapted weights. With one
    inner step, this is ordinary training on the support set.
    """
    _require_steps(inner_steps)
    learner = _Learner(model, loss)
    initial = weights = learner.weights()
    terms = []
    # Summing the gradients is more precise than subtracting two nearly equal weights.
    for _ in range(inner_steps):
        value, gradients = learner.differentiate(weights, support, second_order=False)
        weights = _descend(weights, gradients, inner_lr)
        slope = torch.stack([(initial[name] * g).sum() for name, g in gradients.items()]).sum()
        terms.append(value.detach() + (slope - slope.detach()))
    return torch.stack(terms).mean()


class _Learner(nn.Module):
    """Wraps a model and its loss, so that the loss can call any method under `functional_call`."""

    def __init__(self, model: nn.Module, loss: LossFunction[Any]) -> None:
        super().__init__()
        self.model = model
        self._loss = loss

    def forward(self, batch: object) -> Tensor:
        return self._loss(self.model, batch)

    def weights(self) -> _Weights:
        """A tied weight is listed once, and `functional_call` puts it in all its places."""
        return {name: weight for name, weight in self.named_parameters() if weight.requires_grad}

    def loss_at(self, weights: _Weights, batch: object) -> Tensor:
        value: Tensor = functional_call(self, weights, (batch,), tie_weights=True)
        return value

    def differentiate(
        self, weights: _Weights, batch: object, second_order: bool
    ) -> tuple[Tensor, _Weights]:
        """The loss, and the gradients of the weights that it depends on."""
        value = self.loss_at(weights, batch)
        gradients = torch.autograd.grad(
            value, list(weights.values()), create_graph=second_order, allow_unused=True
        )
        return value, {name: g for name, g in zip(weights, gradients, strict=True) if g is not None}

    def adapt(self, support: object, rate: float, steps: int, second_order: bool) -> _Weights:
        _require_steps(steps)
        weights = self.weights()
        for _ in range(steps):
            _, gradients = self.differentiate(weights, support, second_order)
            weights = _descend(weights, gradients, rate)
        return weights


def _descend(weights: _Weights, gradients: _Weights, rate: float) -> _Weights:
    return weights | {name: weights[name].sub(g, alpha=rate) for name, g in gradients.items()}


def _require_steps(steps: int) -> None:
    if steps < 1:
        raise ValueError(f"inner_steps is {steps}, but must be at least 1")

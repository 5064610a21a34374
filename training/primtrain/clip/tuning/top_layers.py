"""Find the weights of a tower's top layers. Names differ by model, so this follows the graph."""

from collections.abc import Callable, Iterable
from typing import Any

import torch
from torch import Tensor, nn


def top_weights(model: nn.Module, run_tower: Callable[[], Tensor], layers: int) -> set[Tensor]:
    """The weights of a tower's last `layers` blocks, and of all that follows them.

    If it has no more blocks than that, they are all its weights, with its embeddings.
    """
    with torch.enable_grad():
        tower = _weights_behind([run_tower()])
        blocks = _blocks(model, tower)
        if layers >= len(blocks):
            return tower
        inputs: list[Any] = []
        with blocks[-layers].register_forward_pre_hook(
            lambda _, args, keywords: inputs.extend([*args, *keywords.values()]), with_kwargs=True
        ):
            run_tower()
    return tower - _weights_behind(each for each in inputs if isinstance(each, Tensor))


def _blocks(model: nn.Module, tower: set[Tensor]) -> list[nn.Module]:
    """The largest stack of like modules in the tower."""
    stacks = [
        list(module)
        for module in model.modules()
        if isinstance(module, nn.ModuleList | nn.Sequential) and len(set(map(type, module))) == 1
    ]

    def size(stack: list[nn.Module]) -> int:
        return sum(w.numel() for block in stack for w in block.parameters() if w in tower)

    return max(filter(size, stacks), key=size, default=[])


def _weights_behind(outputs: Iterable[Tensor]) -> set[Tensor]:
    """The weights from which these tensors were computed."""
    waiting: list[Any] = [output.grad_fn for output in outputs]
    seen = set()
    while waiting:
        if (node := waiting.pop()) and node not in seen:
            seen.add(node)
            waiting += [earlier for earlier, _ in node.next_functions]
    return {node.variable for node in seen if hasattr(node, "variable")}

"""Fold batch norms into the convolutions before them, which saves a pass over every map."""

from itertools import pairwise
from typing import Any

from torch import nn
from torch.nn.utils import fuse_conv_bn_weights


def fold_norm(convolution: nn.Conv2d, norm: Any) -> None:
    """`norm` has a batch norm's tensors. The caller then leaves it out."""
    convolution.weight, convolution.bias = fuse_conv_bn_weights(
        convolution.weight,
        convolution.bias,
        norm.running_mean,
        norm.running_var,
        norm.eps,
        norm.weight,
        norm.bias,
    )


def fold_sibling_norms(network: nn.Module) -> None:
    """For networks whose blocks list their layers in the order in which they run."""
    for block in list(network.modules()):
        for (_, layer), (name, norm) in pairwise(list(block.named_children())):
            if type(layer) is nn.Conv2d and type(norm) is nn.BatchNorm2d:
                fold_norm(layer, norm)
                setattr(block, name, nn.Identity())

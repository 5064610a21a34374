"""Join the arrays of a batch's items into one tensor, padded with zeros."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor
from torch.nn.utils.rnn import pad_sequence

_NUMPY_FLOATS = {torch.float16: np.float16, torch.float32: np.float32}


def padded_tensors(tensors: list[Tensor]) -> Tensor:
    if len({tensor.shape for tensor in tensors}) > 1:
        return pad_sequence(tensors, batch_first=True)
    shape, dtype = tensors[0].shape, tensors[0].dtype
    if all(each.dtype is dtype and each.is_cpu and not each.requires_grad for each in tensors):
        return torch.stack(tensors, out=_empty((len(tensors), *shape), dtype))
    return torch.stack(tensors)


def padded_boxes(boxes: Sequence[NDArray[np.float32]]) -> Tensor:
    padded = np.zeros((len(boxes), max(map(len, boxes)), 4), np.float32)
    for place, own in enumerate(boxes):
        padded[place, : len(own)] = own
    return torch.from_numpy(padded)


def as_tensor(array: NDArray[Any], dtype: torch.dtype) -> Tensor:
    tensor = torch.from_numpy(array)
    return tensor if tensor.dtype == dtype else _empty(array.shape, dtype).copy_(tensor)


def _empty(shape: tuple[int, ...], dtype: torch.dtype) -> Tensor:
    if dtype not in _NUMPY_FLOATS:
        return torch.empty(shape, dtype=dtype, device="cpu")
    # NumPy asks for huge pages. With torch's memory, page faults take longer than the copy.
    return torch.from_numpy(np.empty(shape, _NUMPY_FLOATS[dtype]))

"""Turn the arrays and tensors that users' parts return into NumPy arrays."""

import sys
from typing import Any

import numpy as np
from numpy.typing import NDArray


def without_tensors(value: Any) -> Any:
    """A tensor as an array, wherever it is and whether or not it has a gradient."""
    torch = sys.modules.get("torch")
    if torch is None or not isinstance(value, torch.Tensor):
        return value
    is_half = value.dtype in (torch.float16, torch.bfloat16)
    return (value.float() if is_half else value).numpy(force=True)


def as_matrix(result: Any) -> NDArray[np.float32]:
    """An array or a tensor, or a sequence of rows of either."""
    result = without_tensors(result)
    rows = list(map(without_tensors, result)) if isinstance(result, list | tuple) else result
    return np.array(rows, np.float32)  # A copy, since a model may reuse its output buffer.

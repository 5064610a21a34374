"""Read checkpoints without running code from them, and check that they fit the model exactly."""

import pickle
import zipfile
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import torch
from safetensors.torch import load_file
from torch import Tensor, nn

from primschema.errors import PrimError

_ARRAY_GLOBALS = {
    "_codecs.encode",
    "collections.OrderedDict",
    "numpy.dtype",
    "numpy.ndarray",
    *(
        f"numpy.{core}.{name}"
        for core in ("core", "_core")
        for name in ("multiarray._reconstruct", "multiarray.scalar", "numeric._frombuffer")
    ),
}


class _ArrayUnpickler(pickle.Unpickler):
    def find_class(self, module: str, name: str) -> Any:
        if f"{module}.{name}" not in _ARRAY_GLOBALS:
            raise pickle.UnpicklingError(f"it refers to {module}.{name}, which is not array data")
        return super().find_class(module, name)


def unpickle_arrays(path: Path) -> Any:
    """Read a pickle, from Python 2 or 3, that holds only NumPy arrays and plain containers."""
    with path.open("rb") as file:
        return _ArrayUnpickler(file, encoding="latin1").load()


def read_checkpoint(path: Path) -> dict[str, Any]:
    """The content of a .safetensors file, a .pkl of arrays, or a file from `torch.save`."""
    try:
        if path.suffix == ".safetensors":
            return load_file(path)
        if path.suffix == ".pkl":
            return dict(unpickle_arrays(path))
        return dict(_load_tensors(path))
    except Exception as error:  # Three parsers, and each raises many types on a damaged file.
        raise PrimError(
            f"{path} cannot be read as a checkpoint: {error}. Fetch it again, or save its "
            "tensors alone as a .safetensors file."
        ) from error


def _load_tensors(path: Path) -> Any:
    # Memory mapping avoids reading an optimiser's state. It needs the zip format of torch 1.6.
    is_zip = zipfile.is_zipfile(path)
    try:
        return torch.load(path, map_location="cpu", weights_only=True, mmap=is_zip)
    except pickle.UnpicklingError as error:  # Torch's own message advises turning the check off.
        reason = "it is damaged, or holds objects other than tensors"
        if not is_zip:
            reason += ", or is in the format from before torch 1.6, which recent releases refuse"
        raise ValueError(reason) from error


def load_exactly(
    model: nn.Module,
    tensors: Mapping[str, Tensor],
    *,
    parts: tuple[str, ...],
    source: Path,
    described: str = "the model that `regions=` describes",
    remedy: str = "Give the weights that were trained with this configuration.",
) -> None:
    """Load the tensors whose names begin with one of `parts`, which must match one for one.

    Extra tensors are an error too, or ResNet-101's weights would load into a ResNet-50.
    """

    def select(state: Mapping[str, Tensor]) -> dict[str, Tensor]:
        return {
            name: tensor
            for name, tensor in state.items()
            if name.startswith(parts) and not name.endswith("num_batches_tracked")
        }

    wanted, given = select(model.state_dict()), select(tensors)
    faults = {
        "missing": [name for name in wanted if name not in given],
        "of another shape": [n for n in wanted if n in given and given[n].shape != wanted[n].shape],
        "that the model has no place for": [name for name in given if name not in wanted],
    }
    if found := [f"{len(names)} {how} ({names[0]}, ...)" for how, names in faults.items() if names]:
        raise PrimError(f"{source} does not fit {described}. Tensors: {'; '.join(found)}. {remedy}")
    model.load_state_dict(given, strict=False)
